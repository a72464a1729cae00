package conf

import (
	"errors"
	"path"
	"strings"
)

// Keys: Security between workers. A topology may turn the two storm.messaging.netty keys on, but it cannot turn off
// what Nimbus's configuration turns on.
var (
	// TransportAuthentication makes native workers authenticate each other with their topology's secret when they
	// connect. It does not encrypt the tuples.
	TransportAuthentication = key("gale.transport.authentication", true, boolean)
	// NettyAuthentication requires authentication between Storm's workers too. Native workers then authenticate even if
	// gale.transport.authentication is false.
	NettyAuthentication = key("storm.messaging.netty.authentication", false, boolean)
	// NettyTLS makes native workers authenticate each other, and encrypt all traffic between them with TLS. A topology
	// on stock workers is refused.
	NettyTLS = key("storm.messaging.netty.tls.enable", false, boolean)
	// TransportSecret is the secret with which a topology's native workers authenticate each other. Nimbus generates
	// one for each topology, so you need not set it.
	TransportSecret = optionalKey("gale.transport.secret", text)
)

// Keys: Worker isolation. Set them on supervisors, except where a key is said to be a topology's. They need Linux.
var (
	// RunWorkerAsUser runs each worker under the account of its topology's owner. The supervisor must run as root.
	RunWorkerAsUser = key("supervisor.run.worker.as.user", false, boolean)
	// WorkerMinUID is the lowest user id that a worker may run under with supervisor.run.worker.as.user, which keeps
	// workers out of system accounts.
	WorkerMinUID = key("gale.worker.min.uid", 1000, atLeast(1))
	// WorkerEnvAllowlist lists further environment variables of the supervisor that are passed to workers which run
	// under their owners' accounts. A `*` matches any text, as in `AWS_*`.
	WorkerEnvAllowlist = optionalKey("gale.worker.env.allowlist", listOf(variablePattern))
	// CgroupsEnabled puts each worker and its child processes into a control group (cgroup) of their own.
	CgroupsEnabled = key("storm.resource.isolation.plugin.enable", false, boolean)
	// CgroupParent is the cgroup under which the workers' cgroups are created, as a path from the root of each
	// hierarchy.
	CgroupParent = key("storm.supervisor.cgroup.rootdir", "storm", text)
	// CgroupCPUShares gives every worker this CPU weight, which decides its share when the CPU is contended. If it is
	// unset, the weight is the percentage of a core that the scheduler has granted the worker.
	CgroupCPUShares = optionalKey("storm.worker.cgroup.cpu.limit", amount)
	// CgroupEnforcesMemory gives each worker's cgroup a memory limit. The kernel kills a process in a cgroup that
	// exceeds it.
	CgroupEnforcesMemory = key("storm.cgroup.memory.enforcement.enable", false, boolean)
	// CgroupMemoryMB is the memory limit of each worker's cgroup, in MiB. If it is unset, the limit is what the
	// scheduler has granted, or else the worker's heap size.
	CgroupMemoryMB = optionalKey("storm.worker.cgroup.memory.mb.limit", amount)
	// CgroupMemoryMarginMB is added to the memory limit of each worker's cgroup, in MiB.
	CgroupMemoryMarginMB = key("storm.cgroup.memory.limit.tolerance.margin.mb", 0.0, amount)
	// JStormCgroupsEnabled is JStorm's key for giving each worker a cgroup. With it, the CPU weight comes from
	// worker.cpu.slot.num.
	JStormCgroupsEnabled = key("supervisor.enable.cgroup", false, boolean)
	// JStormCgroupParent is JStorm's name for storm.supervisor.cgroup.rootdir, and takes precedence over it.
	JStormCgroupParent = optionalKey("supervisor.cgroup.rootdir", text)
	// WorkerCPUSlots is the CPU weight that a topology sets for its workers under supervisor.enable.cgroup, in
	// units of 1,024 shares.
	WorkerCPUSlots = key("worker.cpu.slot.num", 1, atLeast(1))
	// WorkerCoreLimit is a topology's limit on the cores that each of its workers may use, if workers have cgroups. If
	// it is unset or -1, there is no limit.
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
