package conf

import (
	"encoding/json"
	"slices"
	"strings"
)

// Readers is a set of the kinds of process that act on a key.
type Readers uint8

// The kinds of reader. A key that Nimbus or a supervisor applies to a topology counts as read by the topology's
// workers.
const (
	Daemons Readers = 1 << iota
	Clients
	NativeWorkers
	StormWorkers
	JStormWorkers

	stockWorkers = StormWorkers | JStormWorkers
	allWorkers   = NativeWorkers | stockWorkers
)

// WorkersOf returns the kind of worker that a runtime, such as storm@2.8.3, has. Any name but Storm's and JStorm's
// means native workers. Those with a JVM as their component host also read the keys of its release.
func WorkersOf(runtime string) Readers {
	if release, hosted := strings.CutPrefix(runtime, "native+"); hosted {
		return NativeWorkers | WorkersOf(release)
	}
	switch family, _, _ := strings.Cut(runtime, "@"); family {
	case stormDialect:
		return StormWorkers
	case JStormDialect:
		return JStormWorkers
	}
	return NativeWorkers
}

func (r Readers) pick(names ...string) []string {
	picked := []string{}
	for i, name := range names {
		if r&(1<<i) != 0 {
			picked = append(picked, name)
		}
	}
	return picked
}

// MarshalJSON writes the set as a list of the words daemons, clients, native, storm and jstorm.
func (r Readers) MarshalJSON() ([]byte, error) {
	return json.Marshal(r.pick("daemons", "clients", "native", stormDialect, JStormDialect))
}

func (r Readers) String() string {
	names := r.pick("daemons", "clients", "native workers", "Storm's workers", "JStorm's workers")
	if r&allWorkers == allWorkers {
		names = append(names[:len(names)-3], "all workers")
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

type readerFamily struct {
	by       Readers
	patterns string
}

// ownReaders says who acts on each key that gale reads. The first match counts, and only daemons read the keys that
// match nothing.
var ownReaders = []readerFamily{
	{Daemons | Clients | allWorkers, `nimbus.seeds nimbus.host nimbus.thrift.port nimbus.thrift.max_buffer_size storm.zookeeper.servers storm.zookeeper.port
		storm.zookeeper.root storm.zookeeper.*.timeout storm.zookeeper.ssl.* storm.thrift.transport nimbus.thrift.transport nimbus.thrift.client.use.tls
		nimbus.thrift.tls.port nimbus.thrift.tls.client.* java.security.auth.login.config drpc.servers drpc.port drpc.invocations.* drpc.thrift.transport drpc.max_buffer_size`},
	{Daemons | Clients, `zookeeper.* java.security.krb5.conf gale.dialect gale.store.file gale.nimbus.storm.port gale.runtime.* gale.tls.verify.host storm.doAsUser nimbus.thrift.tls.server.only supervisor.worker.version.classpath.map`},
	{Daemons | allWorkers, `logs.users logs.groups gale.log.* supervisor.worker.timeout.secs supervisor.worker.default.version`},
	{Daemons | StormWorkers, `executor.metrics.frequency.secs supervisor.worker.shutdown.sleep.secs storm.cluster.state.store pacemaker.*
		storm.network.topography.plugin`},
	{allWorkers, `gale.runtime gale.checkpoint.enabled gale.shell.* gale.python* gale.program.resumes gale.spout.* gale.window.*`},
	{NativeWorkers, `gale.checkpoint.* gale.exactly.once gale.event.time.* gale.dead.letters.* gale.autoscale.* gale.tasks gale.max.rate gale.replay.*
		gale.transport.* gale.connector gale.fields.hash`},
	{NativeWorkers | JStormWorkers, `spout.single.thread storm.messaging.netty.sync.mode`},
	{NativeWorkers | StormWorkers, `storm.messaging.netty.* topology.eventlogger.* topology.state.* topology.disable.loadaware.messaging`},
	{stockWorkers, `topology.classpath* java.library.path topology.metrics.consumer.register`},
	{StormWorkers, `topology.acker.cpu.* topology.acker.resources.* topology.metrics.consumer.*`},
	{allWorkers, `topology.* worker.* use.* task.on.differ.node storm.zookeeper.topology.*`},
}

// stockReaders lists the keys that only stock workers act on, in some release. The first match counts.
var stockReaders = []readerFamily{
	{JStormWorkers, `storm.messaging.netty.transfer.async.batch storm.messaging.netty.async.block storm.messaging.netty.disruptor storm.messaging.netty.max.pending
		storm.messaging.netty.buffer.threshold storm.messaging.netty.pending.buffer.timeout storm.messaging.netty.receive.buffer_size`},
	{stockWorkers, `topology.kryo.register topology.kryo.decorators topology.kryo.factory topology.skip.missing.kryo.registrations
		topology.fall.back.on.java.serialization topology.tuple.serializer topology.auto.task.hooks topology.transfer.buffer.size topology.disruptor.*
		topology.backpressure.enable topology.trident.* topology.transactional.id transactional.zookeeper.* topology.bolts.window.* topology.bolts.tuple.timestamp.*
		topology.bolts.watermark.* topology.bolts.late.tuple.stream topology.bolts.message.id.field.name topology.worker.shared.thread.pool.size
		storm.messaging.transport storm.messaging.netty.* storm.zookeeper.retry.* storm.nimbus.retry.* storm.meta.serialization.delegate
		task.heartbeat.frequency.secs task.refresh.poll.secs worker.heartbeat.frequency.secs`},
	{StormWorkers, `pacemaker.client.max.threads pacemaker.thrift.message.size.max
		topology.*.wait.* topology.backpressure.check.millis backpressure.disruptor.* task.backpressure.poll.secs
		storm.compression.* topology.tuple.compression.* topology.stats.ewma.* topology.upstream.feedback.* topology.producer.batch.dynamic
		topology.transfer.batch.size topology.producer.batch.size topology.batch.flush.interval.millis topology.executor.overflow.limit
		topology.executor.send.buffer.size topology.spout.recvq.skips topology.localityaware.* storm.network.topography.plugin
		topology.state.provider* topology.state.kryo.register topology.testing.always.try.serialize topology.multilang.log.handler topology.event.logger.register
		topology.auto-credentials topology.stats.sample.rate num.stat.buckets topology.builtin.metrics.bucket.size.secs topology.metrics.reporters
		storm.metrics.reporters topology.worker.metrics worker.metrics topology.enable.v2.metrics.tick topology.v2.metrics.tick.interval.seconds
		topology.enable.send.iconnection.metrics topology.serialized.message.size.metrics task.credentials.poll.secs worker.blob.update.poll.interval.secs
		storm.cgroup.hierarchy.dir worker.log.level.reset.poll.secs storm.thrift.socket.timeout.ms storm.thrift.tls.socket.timeout.ms supervisor.thrift.socket.timeout.ms
		supervisor.thrift.tls.client.*.path supervisor.thrift.tls.client.*.password topology.worker.nimbus.thrift.client.use.tls`},
	{JStormWorkers, `topology.kryo.register.required topology.enable.classloader topology.enable.metric* topology.enable.stream.metrics topology.*.metric.names
		topology.accurate.metric topology.metric.sample.rate topology.timer.update.interval topology.max.worker.num.for.netty.metrics topology.debug.recv.tuple
		topology.debug.sample.rate topology.ctrl.buffer.size topology.buffer.size.limited topology.backpressure.water.mark.* topology.backpressure.coordinator.*
		topology.task.error.report.interval topology.master.thread.pool.size task.batch.tuple task.msg.batch.* task.cleanup.timeout.sec task.*serialize.thread.num
		worker.*serialize.thread.ratio worker.flush.pool.* worker.redirect.output* spout.delay.run spout.pending.full.sleep disruptor.use.sleep
		disruptor.queue.batch.mode disruptor.buffer.* netty.client.flow.ctrl.* shuffle.enable.inter.path shuffle.inter.load.mark
		transaction.schedule.batch.delay.ms transaction.max.pending.batch transaction.cache.block.size transaction.max.cache.block.num`},
}

// componentKeys are read from a component's own configuration, and nowhere else.
const componentKeys = `gale.max.rate gale.event.time.delay.ms gale.connector gale.shell.command gale.shell.partial.key.sources gale.spout.* gale.window.* task.on.differ.node`

const onlyOnComponents = "it counts only in the configuration of a spout or a bolt"

func matchesAny(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool { return matches(pattern, name) })
}

func readersIn(families []readerFamily, name string) Readers {
	for _, family := range families {
		if matchesAny(family.patterns, name) {
			return family.by
		}
	}
	return 0
}

// IsForTopologies reports whether a key can take effect only through a topology's configuration, and so does nothing as
// an option of another command.
func IsForTopologies(name string) bool {
	by := readersOf(name, nil)
	return by&Clients == 0 && by != Daemons
}

// readersOf returns who acts on a key, or 0 if nobody is known to.
func readersOf(name string, v any) Readers {
	switch name {
	case workerChildopts.Name, topologyChildopts.Name, workerGCChildopts.Name, topologyGCChildopts.Name:
		if limit, _ := WorkerMemory(Config{workerChildopts.Name: v}, nil, 0); limit == 0 {
			return stockWorkers
		}
	}
	if !slices.Contains(knownKeys(), name) {
		return readersIn(stockReaders, name)
	}
	if by := readersIn(ownReaders, name); by != 0 {
		return by
	}
	return Daemons
}
