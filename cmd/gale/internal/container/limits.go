package container

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/gale/gale/internal/conf"
)

// noMemoryLimit is below the page-aligned maximum with which cgroups v1 says that there is no limit.
const noMemoryLimit = 1 << 62

// Limits returns the tightest limits of this process's cgroup and its ancestors, under cgroups v1 or v2. A limit that
// cannot be read counts as absent, and none exceeds what the machine has.
func Limits() conf.HostLimits {
	self, err := procfs.Self()
	if err != nil {
		return conf.HostLimits{}
	}
	groups, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	limits := limitsOf(groups, mounts)
	limits.Cores = min(limits.Cores, float64(runtime.NumCPU()))
	limits.MemoryBytes = min(limits.MemoryBytes, conf.MachineMemoryBytes())
	return limits
}

func limitsOf(groups []procfs.Cgroup, mounts []*procfs.MountInfo) (limits conf.HostLimits) {
	for _, dir := range groupDirs(groups, mounts, "cpu") {
		quota, period, _ := strings.Cut(read(dir, "cpu.max"), " ")
		if quota == "" {
			quota, period = read(dir, "cpu.cfs_quota_us"), read(dir, "cpu.cfs_period_us")
		}
		if micros := limitIn(period); micros > 0 {
			limits.Cores = tighter(limits.Cores, limitIn(quota)/micros)
		}
	}
	for _, dir := range groupDirs(groups, mounts, "memory") {
		// Under v1, this line also covers the ancestors that a container cannot see.
		_, inherited, _ := strings.Cut(read(dir, "memory.stat"), "hierarchical_memory_limit ")
		inherited, _, _ = strings.Cut(inherited, "\n")
		for _, text := range []string{read(dir, "memory.max"), read(dir, "memory.limit_in_bytes"), inherited} {
			limits.MemoryBytes = tighter(limits.MemoryBytes, limitIn(text))
		}
	}
	return limits
}

// groupDirs returns the directories of this process's group and its visible ancestors, in each hierarchy that may have
// the controller.
func groupDirs(groups []procfs.Cgroup, mounts []*procfs.MountInfo, controller string) (dirs []string) {
	for _, group := range groups {
		for _, mount := range mounts {
			_, mounted := mount.SuperOptions[controller]
			v1 := mount.FSType == "cgroup" && mounted && slices.Contains(group.Controllers, controller)
			v2 := mount.FSType == "cgroup2" && group.HierarchyID == 0
			// A container may have only its own part of the hierarchy mounted.
			path, err := filepath.Rel(mount.Root, group.Path)
			if !v1 && !v2 || err != nil || !filepath.IsLocal(path) {
				continue
			}
			for ; path != "."; path = filepath.Dir(path) {
				dirs = append(dirs, filepath.Join(mount.MountPoint, path))
			}
			dirs = append(dirs, mount.MountPoint)
		}
	}
	return dirs
}

// read returns a file's text, or nothing if the group lacks that file.
func read(dir, file string) string {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(text))
}

// limitIn returns the number in text, or 0 for each way of saying that there is no limit.
func limitIn(text string) float64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n >= noMemoryLimit {
		return 0
	}
	return float64(n)
}

// tighter returns the lower of two limits, where 0 means none.
func tighter(a, b float64) float64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
