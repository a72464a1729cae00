package conf

import (
	"errors"
	"path"
	"strings"
)

// Keys that protect the connections between workers. With Storm's two, a topology may ask for more than Nimbus does, but not for less.
var (
	// TransportAuthentication makes native workers prove to each other that they have their topology's secret.
	TransportAuthentication = key("gale.transport.authentication", true, boolean)
	// NettyAuthentication requires that of Storm's workers too, and of native ones whatever the key above says.
	NettyAuthentication = key("storm.messaging.netty.authentication", false, boolean)
	// NettyTLS does that too, and encrypts all that native workers send each other.
	NettyTLS = key("storm.messaging.netty.tls.enable", false, boolean)
	// TransportSecret is that secret. Nimbus makes one for each topology.
	TransportSecret = optionalKey("gale.transport.secret", text)
)

// Keys that isolate workers. They are the supervisor's, and need Linux.
var (
	// RunWorkerAsUser runs each worker as the account of its topology's owner. The supervisor must be root.
	RunWorkerAsUser = key("supervisor.run.worker.as.user", false, boolean)
	// WorkerMinUID is the lowest user id that such an account may have.
	WorkerMinUID = key("gale.worker.min.uid", 1000, atLeast(1))
	// WorkerEnvAllowlist names more of the supervisor's environment variables for the workers of such accounts. A * stands for any text.
	WorkerEnvAllowlist = optionalKey("gale.worker.env.allowlist", listOf(variablePattern))
	// CgroupsEnabled puts each worker and its children in a control group of their own.
	CgroupsEnabled = key("storm.resource.isolation.plugin.enable", false, boolean)
	// CgroupParent is the group under which they are made, from the top of each hierarchy.
	CgroupParent = key("storm.supervisor.cgroup.rootdir", "storm", text)
	// CgroupCPUShares is each worker's weight when the CPU is short. Unset, it is the percent of a core that the scheduler has granted.
	CgroupCPUShares = optionalKey("storm.worker.cgroup.cpu.limit", amount)
	// CgroupEnforcesMemory makes the kernel kill in a group that passes its limit of memory.
	CgroupEnforcesMemory = key("storm.cgroup.memory.enforcement.enable", false, boolean)
	// CgroupMemoryMB is that limit, in MiB. Unset, it is what the scheduler has granted, or else the worker's heap.
	CgroupMemoryMB = optionalKey("storm.worker.cgroup.memory.mb.limit", amount)
	// CgroupMemoryMarginMB is added to that limit.
	CgroupMemoryMarginMB = key("storm.cgroup.memory.limit.tolerance.margin.mb", 0.0, amount)
	// JStormCgroupsEnabled is JStorm's switch for control groups.
	JStormCgroupsEnabled = key("supervisor.enable.cgroup", false, boolean)
	// JStormCgroupParent is JStorm's name for the parent group.
	JStormCgroupParent = optionalKey("supervisor.cgroup.rootdir", text)
	// WorkerCPUSlots is a topology's weight under that switch, in units of 1,024 shares.
	WorkerCPUSlots = key("worker.cpu.slot.num", 1, atLeast(1))
	// WorkerCoreLimit is the most cores that each of a topology's workers may use in its group. Unset or -1, there is no limit.
	WorkerCoreLimit = optionalKey("worker.cpu.core.upper.limit", between(-1, 1024))
)

func variablePattern(v any) (string, error) {
	pattern, err := text(v)
	if _, malformed := path.Match(pattern, ""); err == nil && (malformed != nil || strings.ContainsAny(pattern, "=, ")) {
		return "", errors.New("want a list of names without values, such as [DB_PASSWORD, AWS_*]")
	}
	return pattern, err
}

// CheckTransport returns an error if a topology asks for less security between its workers than the host requires.
func CheckTransport(host, topology Config) error {
	authenticated := NettyAuthentication.Get(topology) || NettyTLS.Get(topology)
	if NettyAuthentication.Get(host) && !authenticated || NettyTLS.Get(host) && !NettyTLS.Get(topology) {
		return errors.New("this host asks for more protection between workers than the topology has; set " +
			NettyAuthentication.Name + " and " + NettyTLS.Name + " on Nimbus as they are here, and submit it again")
	}
	return nil
}
