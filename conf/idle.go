package conf

import (
	"path"
	"strings"
)

// idleKeys says why keys of Storm and JStorm have no effect. The first match counts. A key that is
// spelt out here is never taken for a misspelling of one that gale reads.
var idleKeys = []struct{ why, patterns string }{
	{"gale's daemons and native workers are no JVMs", `*.childopts *.childopts.* topology.enable.classloader`},
	{"the version of a stock worker tells its main class, and it needs no log writer", `supervisor.worker.version.*`},
	{"a key store's kind is told from its content, and it is read again when it changes", `*.https.*.type *.https.enable.ssl.reload`},
	{"gale's UI and log viewer have no such setting", `ui.* logviewer.* *.deamon.logview.port scheduler.display.resource`},
	{"only stock workers and Java clients read it", `supervisor.thrift.tls.client.* topology.worker.nimbus.thrift.client.use.tls topology.auto-credentials`},
	{"Nimbus sets it", `topology.submitter.principal storm.zookeeper.topology.auth.scheme`},
	{"Storm does not read it either", `storm.zookeeper.auth.user storm.zookeeper.auth.password supervisor.supervisors*`},
	{"gale neither fetches nor renews credentials; upload new ones", `nimbus.*credential.*`},
	{"nimbus.thrift.max_buffer_size holds for both ports", `nimbus.thrift.tls.max_buffer_size`},
	{"gale's DRPC server has no such setting", `drpc.https.* drpc.http.* drpc.disable.http.binding`},
	{"gale finds the control groups itself, and runs no containers and no launcher", `*.cgroup.* *.oci.* storm.resource.isolation.* storm.supervisor.*.memory.* storm.supervisor.memory.*
		supervisor.worker.launcher supervisor.numa.* multitenant.* topology.isolate.machines`},
	{"gale's transport needs no tuning", `storm.messaging.* zmq.* storm.local.mode.zmq topology.worker.receiver.* topology.receiver.*`},
	{"batches size themselves, backpressure is always on, and an idle task sleeps", `topology.*.wait.* topology.backpressure.* *.disruptor.*
		backpressure.* topology.transfer.* topology.producer.* topology.batch.* topology.executor.* topology.buffer.* topology.spout.recvq.skips
		topology.localityaware.* topology.worker.shared.* task.msg.batch.size topology.optimize`},
	{"a native worker sends values as MessagePack", `*.kryo.* *.serialization topology.tuple.serializer topology.testing.*`},
	{"heartbeats go to Nimbus, not through Pacemaker", `pacemaker.* storm.cluster.state.store`},
	{"list the servers in storm.zookeeper.servers", `storm.exhibitor.*`},
	{"gale counts exactly, and runs no Java reporter or metric store", `*metric* topology.stats.* num.stat.buckets`},
	{"gale's schedulers have one strategy, by CPU, memory, racks, priorities and guarantees", `*scheduler.* scheduling.* topology.ras.* topology.spread.*
		storm.network.topography.* topology.acker.*`},
	{"every Nimbus keeps every blob on its disk, and a supervisor those that its workers use", `*blobstore.* storm.hdfs.* supervisor.localizer.*
		storm.codedistributor.* storm.disable.symlinks`},
	{"gale acts on events, or at a fixed pace", `*.freq.secs *.frequency.secs *.poll.* nimbus.supervisor.timeout.secs nimbus.reassign`},
	{"gale sizes its own threads, queues, retries and time-outs", `*.threads *.thread.* *.queue.size *.retry.* *.timeout.ms *.max.timeout.secs`},
	{"native workers always answer with Go's profiles", `worker.profiler.*`},
	{"gale writes its own logs", `storm.logback.* topology.logging.* topology.event.logger.* topology.multilang.log.handler`},
	{"only Java code reads it", `transactional.* topology.transactional.* topology.trident.* topology.state.* topology.bolts.* topology.auto.task.hooks`},
	{"gale runs no Java plug-in", `*.class *.plugin storm.meta.serialization.delegate`},
	{"the verb decides what runs", `storm.cluster.mode supervisor.enable dev.zookeeper.path storm.id`},
}

func idleReason(match func(pattern string) bool) string {
	for _, family := range idleKeys {
		for pattern := range strings.FieldsSeq(family.patterns) {
			if match(pattern) {
				return family.why
			}
		}
	}
	return ""
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // the patterns are well formed
	return ok
}
