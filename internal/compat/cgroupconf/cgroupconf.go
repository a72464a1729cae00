// Package cgroupconf reads the cgroup settings for which Storm and JStorm have different keys.
// A supervisor honours both sets, whichever kind of cluster it is in.
package cgroupconf

import (
	"cmp"

	"github.com/gale/gale/internal/conf"
)

// Parent returns the group under which workers get their cgroups, and whether they are to get any.
func Parent(host conf.Config) (path string, enabled bool) {
	enabled = conf.CgroupsEnabled.Get(host) || conf.JStormCgroupsEnabled.Get(host)
	return cmp.Or(conf.JStormCgroupParent.Get(host), conf.CgroupParent.Get(host)), enabled
}

// CPUShares returns a worker's CPU weight. The host's fixed weight wins if it is set. Otherwise Storm
// uses the CPU that the scheduler has granted, and JStorm the topology's number of CPU slots.
func CPUShares(host, topology conf.Config, grantedCPU float64) float64 {
	const sharesPerSlot = 1024
	shares := grantedCPU
	if conf.JStormCgroupsEnabled.Get(host) {
		shares = float64(conf.WorkerCPUSlots.Get(topology)) * sharesPerSlot
	}
	return cmp.Or(conf.CgroupCPUShares.Get(host), shares)
}
