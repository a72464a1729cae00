package conf

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// stockTypes holds a converter for each key that gale does not declare, but whose value Storm's clients and workers
// validate.
var stockTypes = sync.OnceValue(func() map[string]func(any) (any, error) {
	types := map[string]func(any) (any, error){}
	add := func(convert func(any) (any, error), names string) {
		for name := range strings.FieldsSeq(names) {
			if _, own := declared[name]; !own {
				types[name] = convert
			}
		}
	}
	add(untyped(boolean), `topology.testing.always.try.serialize topology.backpressure.enable topology.enable.v2.metrics.tick
		topology.enable.send.iconnection.metrics topology.ras.one.executor.per.worker topology.ras.one.component.per.worker
		topology.skip.missing.kryo.registrations topology.serialized.message.size.metrics topology.fall.back.on.java.serialization
		topology.worker.nimbus.thrift.client.use.tls blobstore.cleanup.enable storm.local.mode.zmq storm.disable.symlinks`)
	add(untyped(atLeast(1)), `worker.log.level.reset.poll.secs task.credentials.poll.secs topology.v2.metrics.tick.interval.seconds
		topology.state.checkpoint.interval.ms topology.bolts.window.length.count topology.bolts.window.length.duration.ms
		topology.bolts.window.sliding.interval.count topology.bolts.window.sliding.interval.duration.ms topology.bolts.watermark.event.interval.ms
		topology.trident.batch.emit.interval.millis topology.trident.windowing.cache.tuple.limit transactional.zookeeper.port
		pacemaker.client.max.threads pacemaker.thrift.message.size.max storm.messaging.netty.buffer_size
		storm.messaging.netty.buffer.high.watermark storm.messaging.netty.buffer.low.watermark storm.messaging.netty.socket.backlog
		worker.heartbeat.frequency.secs task.heartbeat.frequency.secs task.refresh.poll.secs num.stat.buckets worker.blob.update.poll.interval.secs
		topology.state.synchronization.timeout.secs topology.producer.batch.size topology.backpressure.check.millis worker.max.timeout.secs
		topology.transfer.buffer.size topology.transfer.batch.size nimbus.queue.size nimbus.thrift.threads drpc.queue.size drpc.worker.threads
		drpc.invocations.threads supervisor.queue.size supervisor.thrift.threads`)
	add(untyped(atLeast(0)), `topology.sleep.spout.wait.strategy.time.ms topology.ras.acker.executors.per.worker topology.bolts.tuple.timestamp.max.lag.ms
		storm.messaging.netty.server_worker_threads storm.messaging.netty.min_wait_ms storm.messaging.netty.max_wait_ms
		topology.executor.overflow.limit topology.batch.flush.interval.millis topology.spout.recvq.skips`)
	add(untyped(atLeast(math.MinInt32)), `topology.builtin.metrics.bucket.size.secs topology.worker.shared.thread.pool.size storm.thrift.socket.timeout.ms
		storm.thrift.tls.socket.timeout.ms supervisor.thrift.socket.timeout.ms storm.messaging.netty.transfer.batch.size
		storm.messaging.netty.client_worker_threads storm.zookeeper.retry.interval storm.zookeeper.retry.intervalceiling.millis storm.zookeeper.retry.times
		storm.nimbus.retry.times storm.nimbus.retry.interval.millis storm.nimbus.retry.intervalceiling.millis`)
	for waiter := range strings.FieldsSeq("spout bolt backpressure") {
		for setting := range strings.FieldsSeq("park.microsec progressive.level1.count progressive.level2.count progressive.level3.sleep.millis") {
			add(untyped(atLeast(0)), "topology."+waiter+".wait."+setting)
		}
	}
	add(fraction, `topology.stats.sample.rate topology.localityaware.higher.bound topology.localityaware.lower.bound`)
	add(untyped(listOf(text)), `topology.kryo.decorators topology.state.kryo.register topology.auto.task.hooks topology.auto-credentials
		transactional.zookeeper.servers`)
	add(kryoClasses, `topology.kryo.register`)
	return types
})

func untyped[T any](convert func(any) (T, error)) func(any) (any, error) {
	return func(raw any) (any, error) {
		v, err := convert(raw)
		if err != nil {
			return nil, err
		}
		return normalize(v, 0)
	}
}

func fraction(v any) (any, error) {
	f, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(v)), 64)
	if err != nil || !(f > 0 && f <= 1) {
		return nil, fmt.Errorf("want a number above 0 and up to 1, not %s", describe(v))
	}
	if _, isText := v.(string); isText {
		return f, nil
	}
	return v, nil
}

// kryoClasses accepts a list, as users write it, or a map, as Nimbus stores it.
func kryoClasses(v any) (any, error) {
	if _, isMap := v.(map[string]any); isMap {
		return v, nil
	}
	return listOf(func(item any) (any, error) {
		switch item.(type) {
		case string, map[string]any:
			return item, nil
		}
		return nil, fmt.Errorf("want a class, or a map of classes to serializers, not %s", describe(item))
	})(v)
}

// stockValue converts a value to the type that Storm expects. On an error, it returns the value unchanged.
func stockValue(name string, v any) (any, error) {
	convert := stockTypes()[name]
	if convert == nil || v == nil {
		return v, nil
	}
	converted, err := convert(v)
	if err != nil {
		return v, fmt.Errorf("%s: %w", name, err)
	}
	return converted, nil
}

// CheckForStorm returns an error for each value that would make Storm's workers fail at start. [Check] accepts such
// values, since stored topologies may have them.
func CheckForStorm(c Config) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(c)) {
		_, err := stockValue(name, c[name])
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// workersPlugins are the plug-in keys that a stock worker needs too, or that belong to a topology.
const workersPlugins = `storm.cluster.state.store storm.meta.serialization.delegate topology.scheduler.strategy`

// isDaemonPlugin reports whether a key names a daemon's plug-in of the user's own. Such a key must be kept from
// Storm's clients and workers: they load the class to validate the key, and it is not on their class path.
func isDaemonPlugin(name string, v any) bool {
	c := Config{name: v}
	return !matchesAny(workersPlugins, name) && len(daemonPlugins(c, "nimbus"))+len(daemonPlugins(c, "supervisor")) > 0
}

// isGaleOnlyValue reports whether a value is one that gale accepts and Storm refuses in a storm.yaml.
func isGaleOnlyValue(name string, v any) bool {
	const positive = `*.port topology.max.spout.pending topology.max.error.report.per.interval supervisor.worker.shutdown.sleep.secs worker.heap.memory.mb`
	return v == int64(0) && matchesAny(positive, name) || v == "auto" && name == SupervisorSlotsPorts.Name
}

// meansDefault reports whether a value is a null that gale reads as the default. In Storm, it would override the
// default.
func meansDefault(name string, v any) bool {
	return v == nil && (stockTypes()[name] != nil || declared[name].defaultValue != nil && name != TopologyEventLoggerExecutors.Name)
}

// ForStockClient returns the file and the options of s as a client of Storm or JStorm needs them: each value has the
// type of its key, and what only gale or a daemon understands is left out. file is nil if the client can read the
// original. The settings of the environment become part of the file.
func ForStockClient(s Sources) (file Config, options []string, _ error) {
	s.Client = true
	d, _, err := s.documents()
	if err != nil {
		return nil, nil, err
	}
	written := maps.Clone(d.values)
	env, err := readEnvironment()
	if err := errors.Join(d.check(), err); err != nil {
		return nil, nil, err
	}
	d.values = Merge(d.values, withAliases(env))
	maps.DeleteFunc(d.values, func(name string, v any) bool {
		return isDaemonPlugin(name, v) || isGaleOnlyValue(name, v) || meansDefault(name, v)
	})
	if !maps.EqualFunc(written, d.values, sameValue) {
		file = d.values
	}
	for _, option := range s.Options {
		name, v, err := parseOption(option)
		if err != nil {
			return nil, nil, err
		}
		converted, err := checkSetting(name, v)
		if name == TopologyMaxSpoutPending.Name && isGaleOnlyValue(name, converted) {
			converted = nil
		}
		if err == nil && !sameValue(v, converted) {
			var text []byte
			text, err = json.Marshal(converted)
			option = name + "=" + string(text)
		}
		if err != nil {
			return nil, nil, err
		}
		options = append(options, option)
	}
	return file, options, nil
}
