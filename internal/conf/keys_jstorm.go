package conf

import "fmt"

// Keys: JStorm clusters. Apart from gale.dialect, they take effect only in JStorm's dialect.
var (
	// Dialect says whose clients, defaults and ZooKeeper layout the cluster has: `storm` or `jstorm`. If it is unset,
	// gale detects it from the other keys and the environment.
	Dialect = optionalKey("gale.dialect", oneOf(stormDialect, JStormDialect))
	// NimbusStormPort is the port on which Nimbus serves gale's and Storm's clients, since JStorm's clients use
	// nimbus.thrift.port.
	NimbusStormPort = key("gale.nimbus.storm.port", 6627, port)
	// JStormOldClients says which of JStorm's clients before 2.0 Nimbus answers, since their messages differ: `0.9.6`,
	// which also suits 0.9.5, or `0.9.4`.
	JStormOldClients = key("gale.jstorm.old.clients", "0.9.6", oneOf("0.9.6", "0.9.4"))
	// slotsCPUWeight is the number of cores that each slot needs, when supervisor.slots.ports lists no ports and the
	// supervisor computes its slots. If it is unset, it is 1.2.
	slotsCPUWeight = optionalKey("supervisor.slots.port.cpu.weight", amount)
	// slotsMemoryWeight is the memory that each computed slot needs, as a multiple of worker.memory.size. If it is
	// unset, it is 0.8.
	slotsMemoryWeight = optionalKey("supervisor.slots.port.mem.weight", amount)
	// NimbusUseIP makes Nimbus identify itself by its host's IP address, and not by its name. If it is unset, it is
	// true.
	NimbusUseIP = optionalKey("nimbus.use.ip", boolean)
	// SupervisorUseIP makes a supervisor identify itself by its host's IP address, and not by its name. If it is unset,
	// it is true.
	SupervisorUseIP = optionalKey("supervisor.use.ip", boolean)
	// supervisorHostname is the name that a supervisor uses when supervisor.use.ip is false. If it is unset, it is the
	// system's host name.
	supervisorHostname = optionalKey("supervisor.hostname", text)
)

// Keys: Topologies on a JStorm cluster.
var (
	// FieldsHash chooses the hash by which a fields grouping picks a task, so that each key goes where it would on that
	// system: `storm`, `jstorm`, or `jstorm-2.1` for JStorm up to 2.1. A topology from one of JStorm's clients gets
	// `jstorm` by default.
	FieldsHash = optionalKey("gale.fields.hash", oneOf(stormDialect, JStormDialect, OldJStormHash))
	// SpoutParallelism maps spout ids to numbers of tasks, and overrides their parallelism hints.
	SpoutParallelism = optionalKey("topology.spout.parallelism", mapOf(atLeast(1)))
	// BoltParallelism maps bolt ids to numbers of tasks, and overrides their parallelism hints.
	BoltParallelism = optionalKey("topology.bolt.parallelism", mapOf(atLeast(1)))
	// UserAssignment lists workers whose placement you choose yourself. Each is a JSON text with "componentToNum", and
	// optionally "hostName", "nodeId", "port", "mem" and "jvm".
	UserAssignment = optionalKey("use.userdefine.assignment", listOf(anything))
	// UseOldAssignment places the workers where those of the last topology with this name were.
	UseOldAssignment = optionalKey("use.old.assignment", boolean)
	// TaskOnDifferentNode puts each task of the component on which it is set on a different host.
	TaskOnDifferentNode = optionalKey("task.on.differ.node", boolean)
	// TopologyLibraries lists the library jars that are uploaded beside the topology's jar.
	TopologyLibraries = optionalKey("topology.lib.name", listOf(text))
	// HotDeploy makes a submit replace the running topology of the same name.
	HotDeploy = optionalKey("topology.hot.deploy.enable", boolean)
	// Upgrade makes a submit begin a rolling update of the running topology of the same name.
	Upgrade = optionalKey("topology.upgrade", boolean)
	// UpgradeWorkerCount makes the update of topology.upgrade pause after this many workers.
	UpgradeWorkerCount = optionalKey("topology.upgrade.worker.num", atLeast(0))
	// UpgradeComponent makes the update of topology.upgrade pause after the workers that run this component.
	UpgradeComponent = optionalKey("topology.upgrade.component", text)
	// UpgradeWorkers makes the update of topology.upgrade pause after these workers, given as `host:port` and separated
	// by commas.
	UpgradeWorkers = optionalKey("topology.upgrade.workers", listOf(text))
)

func oneOf(words ...string) func(any) (string, error) {
	return func(v any) (string, error) {
		for _, word := range words {
			if v == word {
				return word, nil
			}
		}
		return "", fmt.Errorf("want one of %q, not %s", words, describe(v))
	}
}
