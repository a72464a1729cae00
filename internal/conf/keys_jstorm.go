package conf

import "fmt"

// Keys of a JStorm cluster. They have effect only in JStorm's dialect.
var (
	// Dialect is storm or jstorm: whose clients, defaults and stored state the cluster has. Unset, the file tells.
	Dialect = optionalKey("gale.dialect", oneOf(stormDialect, JStormDialect))
	// stormClientPort is where Nimbus serves gale's and Storm's clients, since JStorm's have nimbus.thrift.port.
	stormClientPort = key("gale.nimbus.storm.port", 6627, port)
	// JStormOldClients is 0.9.6, which suits 0.9.5 too, or 0.9.4: the clients before 2.0 that Nimbus answers.
	JStormOldClients = key("gale.jstorm.old.clients", "0.9.6", oneOf("0.9.6", "0.9.4"))
	// slotsCPUWeight is the number of cores for each slot, if supervisor.slots.ports lists none.
	slotsCPUWeight = optionalKey("supervisor.slots.port.cpu.weight", amount)
	// slotsMemoryWeight is the share of worker.memory.size that each such slot needs.
	slotsMemoryWeight = optionalKey("supervisor.slots.port.mem.weight", amount)
	// NimbusUseIP makes Nimbus go by its host's address. Unset, it does.
	NimbusUseIP = optionalKey("nimbus.use.ip", boolean)
	// SupervisorUseIP makes a supervisor go by its host's address. Unset, it does.
	SupervisorUseIP = optionalKey("supervisor.use.ip", boolean)
	// supervisorHostname is the name of a supervisor that does not.
	supervisorHostname = optionalKey("supervisor.hostname", text)
)

// Keys of a topology on a JStorm cluster.
var (
	// FieldsHash is storm, jstorm or jstorm-2.1: whose tasks a fields grouping chooses. For JStorm's clients it defaults to jstorm.
	FieldsHash = optionalKey("gale.fields.hash", oneOf(stormDialect, JStormDialect, OldJStormHash))
	// SpoutParallelism gives numbers of tasks by spout, in place of the hints.
	SpoutParallelism = optionalKey("topology.spout.parallelism", mapOf(atLeast(1)))
	// BoltParallelism gives them by bolt.
	BoltParallelism = optionalKey("topology.bolt.parallelism", mapOf(atLeast(1)))
	// UserAssignment lists workers, each as JSON text with componentToNum, and maybe hostName, nodeId, port, mem and jvm.
	UserAssignment = optionalKey("use.userdefine.assignment", listOf(anything))
	// UseOldAssignment places the workers as those of the last topology of this name were.
	UseOldAssignment = optionalKey("use.old.assignment", boolean)
	// TaskOnDifferentNode puts each task of a component on another host.
	TaskOnDifferentNode = optionalKey("task.on.differ.node", boolean)
	// TopologyLibraries names the jars that are uploaded beside the topology's.
	TopologyLibraries = optionalKey("topology.lib.name", listOf(text))
	// HotDeploy makes a submit replace the topology of its name.
	HotDeploy = optionalKey("topology.hot.deploy.enable", boolean)
	// Upgrade makes a submit begin a rolling update of the topology of its name.
	Upgrade = optionalKey("topology.upgrade", boolean)
	// UpgradeWorkerCount makes that update pause after this many workers.
	UpgradeWorkerCount = optionalKey("topology.upgrade.worker.num", atLeast(0))
	// UpgradeComponent makes it pause after this component's workers.
	UpgradeComponent = optionalKey("topology.upgrade.component", text)
	// UpgradeWorkers makes it pause after these workers, as host:port with commas between.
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
