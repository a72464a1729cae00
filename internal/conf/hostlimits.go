package conf

import (
	"cmp"
	"fmt"
	"math"
	"os"
)

const (
	// supervisorReserveMB is the part of a memory limit that is kept for the supervisor itself, unless that is more
	// than a quarter.
	supervisorReserveMB = 128
	// heapShare is the part of a slot's memory that its worker's heap may take.
	heapShare = 0.8
)

// HostLimits are what a cgroup lets a supervisor and all its workers use. Zero means no limit.
type HostLimits struct{ Cores, MemoryBytes float64 }

// settings returns the capacities and slots that fit into the limits. c is the whole configuration, and written the part
// of it that the user has set, which is kept.
func (l HostLimits) settings(c, written Config) Config {
	// Workers that get cgroups of their own leave the supervisor's, and with it its limits.
	if l == (HostLimits{}) || CgroupsEnabled.Get(c) || JStormCgroupsEnabled.Get(c) {
		return nil
	}
	sized := Config{}
	if _, set := SupervisorCPUCapacity.Lookup(written); !set && l.Cores > 0 {
		sized[SupervisorCPUCapacity.Name] = math.Ceil(l.Cores*1000) / 10
	}
	if _, set := SupervisorMemoryCapacityMB.Lookup(written); !set && l.MemoryBytes > 0 {
		sized[SupervisorMemoryCapacityMB.Name] = l.workersMB()
	}
	ports := SlotPorts(c)
	if !listsSlotPorts(written, IsJStorm(c)) {
		ports = ports[:min(len(ports), l.maxSlots(c))]
		sized[SupervisorSlotsPorts.Name], _ = normalize(ports, 0)
	}
	if _, set := supervisorWorkerMemoryMB.Lookup(written); !set && l.MemoryBytes > 0 && len(ports) > 0 {
		sized[supervisorWorkerMemoryMB.Name] = math.Ceil(heapShare * l.workersMB() / float64(len(ports)))
	}
	return sized
}

// workersMB returns the memory that is left for all workers together.
func (l HostLimits) workersMB() float64 {
	limit := l.MemoryBytes / mebibyte
	return math.Floor(limit - min(supervisorReserveMB, limit/4))
}

// maxSlots returns how many slots the limits have room for, which is at least one.
func (l HostLimits) maxSlots(c Config) int {
	slots := float64(math.MaxUint16)
	switch {
	case l.Cores == 0:
	case SupervisorSlotsPorts.Get(c) == autoPorts:
		slots = math.Ceil(l.Cores) - 1
	case IsJStorm(c):
		slots = float64(jstormSlots(c, int(math.Ceil(l.Cores)), math.Inf(1)))
	}
	if l.MemoryBytes > 0 {
		heapBytes, _ := WorkerMemory(c, c, 0)
		slots = min(slots, heapShare*l.workersMB()/cmp.Or(float64(heapBytes)/mebibyte, stormHeapMB))
	}
	return int(max(slots, 1))
}

// MachineMemoryBytes returns the size of the machine's memory, or infinity if that is unknown.
func MachineMemoryBytes() float64 {
	kiB := math.Inf(1)
	if info, err := os.ReadFile("/proc/meminfo"); err == nil {
		_, _ = fmt.Sscanf(string(info), "MemTotal: %f", &kiB)
	}
	return kiB * 1024
}
