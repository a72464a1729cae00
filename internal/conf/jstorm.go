package conf

import (
	"cmp"
	"math"
	"net"
	"os"
	"runtime"
	"strings"
)

const (
	stormDialect = "storm"
	// JStormDialect is the value of [Dialect] and [FieldsHash] that stands for JStorm.
	JStormDialect = "jstorm"
	// OldJStormHash is the value of [FieldsHash] for JStorm up to 2.1.
	OldJStormHash = "jstorm-2.1"

	jstormRoot = "/jstorm"
)

// IsJStorm reports whether c configures a JStorm cluster. [Load] detects that from the file.
func IsJStorm(c Config) bool { return Dialect.Get(c) == JStormDialect }

// HashesAsJStorm reports whether [FieldsHash] names a release of JStorm.
func HashesAsJStorm(c Config) bool { return strings.HasPrefix(FieldsHash.Get(c), JStormDialect) }

// jstormDefaults returns the defaults of JStorm 2.x that differ from Storm's.
func jstormDefaults() Config {
	return Config{
		Dialect.Name:                     JStormDialect,
		ZooKeeperRoot.Name:               jstormRoot,
		StormLocalDir.Name:               "jstorm-local",
		NimbusThriftPort.Name:            int64(8627),
		NimbusMaxBufferSize.Name:         int64(16384000),
		NimbusTaskTimeoutSecs.Name:       int64(240),
		NimbusTaskLaunchSecs.Name:        int64(240),
		SupervisorWorkerTimeoutSecs.Name: int64(240),
		SupervisorSlotsPorts.Name:        nil,
		slotsPortsBase.Name:              int64(6900),
		workerMemorySize.Name:            int64(jstormWorkerBytes),
		"drpc.port":                      int64(4772),
		"drpc.invocations.port":          int64(4773),
	}
}

// jstormPrefixes are the prefixes of keys that only JStorm has.
var jstormPrefixes = []string{
	"jstorm.", "worker.memory.", "supervisor.slots.port.", "nimbus.deamon.", "supervisor.deamon.",
	"nimbus.use.ip", "supervisor.use.ip", "supervisor.hostname", "supervisor.enable.cgroup",
}

// detectJStorm guesses whether the keys that a user has set, or else the environment, belong to a JStorm cluster.
func detectJStorm(written Config) bool {
	if dialect, stated := Dialect.Lookup(written); stated {
		return dialect == JStormDialect
	}
	if ZooKeeperRoot.Get(written) == jstormRoot {
		return true
	}
	if written[NimbusSeeds.Name] != nil {
		return false // JStorm never had that key.
	}
	for name := range written {
		for _, prefix := range jstormPrefixes {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		}
	}
	return os.Getenv("STORM_CONF_DIR") == "" &&
		(os.Getenv("JSTORM_CONF_DIR") != "" || os.Getenv("STORM_HOME") == "" && os.Getenv("JSTORM_HOME") != "")
}

// NimbusPort returns the port on which Nimbus serves gale's and Storm's clients.
func NimbusPort(c Config) int {
	if IsJStorm(c) {
		return NimbusStormPort.Get(c)
	}
	return NimbusThriftPort.Get(c)
}

const jstormWorkerBytes = 2 << 30

// JStormWorkerBytes returns the heap size of a JStorm worker.
func JStormWorkerBytes(c Config) int64 {
	return cmp.Or(int64(min(workerMemorySize.Get(c), 1<<62)), jstormWorkerBytes)
}

// jstormSlots computes the number of slots as JStorm 2.4 does. Earlier releases give no more slots, so the ports of
// their workers are included.
func jstormSlots(c Config, cores int, memoryBytes float64) int {
	byCPU := float64(cores) / cmp.Or(slotsCPUWeight.Get(c), 1.2)
	byMemory := memoryBytes / (float64(JStormWorkerBytes(c)) * cmp.Or(slotsMemoryWeight.Get(c), 0.8))
	return int(max(min(byCPU, byMemory, math.MaxUint16), 4))
}

func slotCount(c Config, auto bool) int {
	if auto {
		// Unlike NumCPU, GOMAXPROCS respects a container's CPU limit.
		return max(runtime.GOMAXPROCS(0)-1, 1)
	}
	return jstormSlots(c, runtime.NumCPU(), MachineMemoryBytes())
}

// DaemonHost is like [HostName]. On a JStorm cluster it returns the host's IP address instead, unless the key useIP is
// false or a name is configured.
func DaemonHost(c Config, useIP Key[bool]) (string, error) {
	name, err := HostName(c)
	if system, _ := os.Hostname(); err != nil || !IsJStorm(c) || name != system || StormLocalHostname.Get(c) != "" {
		return name, err
	}
	if use, set := useIP.Lookup(c); set && !use {
		if useIP.Name == SupervisorUseIP.Name {
			name = cmp.Or(supervisorHostname.Get(c), name)
		}
		return name, nil
	}
	addresses, _ := net.LookupIP(name)
	for _, address := range addresses {
		if address.To4() != nil && !address.IsLoopback() {
			return address.String(), nil
		}
	}
	return name, nil
}

// ReadFile returns the checked values of one YAML file, without defaults.
func ReadFile(file string) (Config, error) {
	d, err := readDocument(file)
	if err == nil {
		err = d.check()
	}
	if err != nil {
		return nil, err
	}
	return Merge(d.values), nil
}
