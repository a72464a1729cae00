package conf

import (
	"path"
	"strings"
)

// ignoredKeys lists the keys of Storm and JStorm that have no effect, with the reason. stockReaders takes precedence,
// and then the first match counts. A key that is listed here without a wildcard is never reported as a misspelling.
var ignoredKeys = []struct{ why, patterns string }{
	{"gale's daemons are no JVMs, and start one only for workers and for Nimbus's plug-ins", `*.childopts *.childopts.*`},
	{"the version of a stock worker tells its main class, and it needs no log writer", `supervisor.worker.version.*`},
	{"a key store's kind is told from its content, and it is read again when it changes", `*.https.*.type *.https.enable.ssl.reload`},
	{"gale's UI and log viewer have no such setting", `ui.* logviewer.* *.deamon.logview.port scheduler.display.resource`},
	{"only Java clients read it", `client.blobstore.class client.jartransformer.class storm.topology.submission.notifier.plugin.class`},
	{"gale's daemons take their ACLs from the file of drpc.authorizer.acl.filename", `drpc.authorizer.acl`},
	{"gale's Nimbus has no such setting", `nimbus.daemon.user worker.max.timeout.secs`},
	{"Nimbus sets it", `storm.id topology.submitter.principal storm.zookeeper.topology.auth.scheme`},
	{"Storm does not read it either", `storm.zookeeper.auth.user storm.zookeeper.auth.password supervisor.supervisors*`},
	{"Storm 2 does not read it either; see nimbus.autocredential.plugins.classes", `nimbus.*credential.*`},
	{"nimbus.thrift.max_buffer_size holds for both ports", `nimbus.thrift.tls.max_buffer_size`},
	{"gale's DRPC server has no such setting", `drpc.https.* drpc.http.* drpc.disable.http.binding`},
	{"gale finds the control groups itself, and runs no containers and no launcher", `*.cgroup.* *.oci.* storm.resource.isolation.* storm.supervisor.*.memory.* storm.supervisor.memory.*
		supervisor.worker.launcher supervisor.numa.*`},
	{"only Storm's MultitenantScheduler reads it", `multitenant.* topology.isolate.machines`},
	{"gale's transport needs no tuning", `zmq.* storm.local.mode.zmq topology.worker.receiver.* topology.receiver.*`},
	{"batches size themselves, backpressure is always on, and an idle task sleeps", `topology.backpressure.* topology.buffer.* topology.optimize topology.bolts.outgoing.overflow.buffer.enable`},
	{"it is for Pacemaker's daemon, which gale lacks", `pacemaker.*`},
	{"list the servers in storm.zookeeper.servers", `storm.exhibitor.*`},
	{"gale counts exactly, and runs no Java reporter or metric store", `*metric*`},
	{"gale's schedulers have one strategy, by CPU, memory, racks, priorities and guarantees", `*scheduler.* scheduling.* topology.ras.* topology.spread.*
		topology.acker.*`},
	{"every Nimbus keeps every blob on its disk, and a supervisor those that its workers use", `*blobstore.* storm.hdfs.* supervisor.localizer.*
		storm.codedistributor.* storm.disable.symlinks`},
	{"gale acts on events, or at a fixed pace", `*.freq.secs *.frequency.secs *.poll.* nimbus.supervisor.timeout.secs nimbus.reassign`},
	{"gale sizes its own threads, queues, retries and time-outs", `*.threads *.thread.* *.queue.size *.retry.* *.timeout.ms *.max.timeout.secs`},
	{"native workers always answer with Go's profiles", `worker.profiler.*`},
	{"gale writes its own logs", `storm.logback.* topology.logging.*`},
	{"Storm's workers do not read it either", `topology.state.synchronization.timeout.secs`},
	{"gale does not run this kind of Java plug-in", `*.class *.plugin`},
	{"the verb decides what runs", `storm.cluster.mode supervisor.enable dev.zookeeper.path`},
}

func ignoredReason(match func(pattern string) bool) string {
	for _, family := range ignoredKeys {
		for pattern := range strings.FieldsSeq(family.patterns) {
			if match(pattern) {
				return family.why
			}
		}
	}
	return ""
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // The patterns are constants, and well formed.
	return ok
}
