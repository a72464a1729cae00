package container

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/gale/gale/internal/conf"
)

// limitsWith returns the limits of a process in the group at path, on a machine that has the part of each hierarchy
// below root mounted.
func limitsWith(t *testing.T, root, path string, files map[string]string) conf.HostLimits {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return limitsOf([]procfs.Cgroup{
		{HierarchyID: 3, Controllers: []string{"cpuset"}, Path: "/other"},
		{HierarchyID: 2, Controllers: []string{"cpu", "cpuacct"}, Path: path},
		{HierarchyID: 1, Controllers: []string{"memory"}, Path: path},
		{Path: path},
	}, []*procfs.MountInfo{
		{FSType: "cgroup", Root: root, MountPoint: dir + "/cpu", SuperOptions: map[string]string{"cpu": "", "cpuacct": ""}},
		{FSType: "cgroup", Root: root, MountPoint: dir + "/memory", SuperOptions: map[string]string{"memory": ""}},
		{FSType: "cgroup2", Root: root, MountPoint: dir + "/v2"},
	})
}

func TestLimits(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		root, path   string
		files        files
		cores, bytes float64
	}{
		"no files":       {"/", "/", nil, 0, 0},
		"v2":             {"/", "/", files{"v2/cpu.max": "150000 100000", "v2/memory.max": "1073741824"}, 1.5, 1 << 30},
		"v2 without any": {"/", "/", files{"v2/cpu.max": "max 100000", "v2/memory.max": "max"}, 0, 0},
		"v2 with a tighter ancestor": {"/", "/pod/c", files{
			"v2/pod/c/cpu.max": "400000 100000", "v2/pod/cpu.max": "25000 50000", "v2/pod/c/memory.max": "max", "v2/pod/memory.max": "4096",
			"v2/other/memory.max": "1",
		}, 0.5, 4096},
		"v1 with only its own group mounted": {"/docker/c", "/docker/c", files{
			"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "8192",
		}, 2, 8192},
		"v1 without any": {"/", "/c", files{
			"cpu/c/cpu.cfs_quota_us": "-1", "cpu/c/cpu.cfs_period_us": "100000", "memory/c/memory.limit_in_bytes": "9223372036854771712",
			"cpu/other/cpu.cfs_quota_us": "1000", "cpu/other/cpu.cfs_period_us": "100000",
		}, 0, 0},
		"v1 with a hidden ancestor": {"/task/c", "/task/c", files{
			"memory/memory.limit_in_bytes": "9223372036854771712", "memory/memory.stat": "rss 1\nhierarchical_memory_limit 4096\ntotal_rss 1",
		}, 0, 4096},
		"another group's mount": {"/other", "/c", files{"v2/memory.max": "4096"}, 0, 0},
	} {
		if got := limitsWith(t, c.root, c.path, c.files); got != (conf.HostLimits{Cores: c.cores, MemoryBytes: c.bytes}) {
			t.Errorf("%s: got %+v, want %v cores and %v bytes", name, got, c.cores, c.bytes)
		}
	}
}

func FuzzLimits(f *testing.F) {
	f.Add("/a/b", "1 0", "hierarchical_memory_limit -5")
	f.Fuzz(func(t *testing.T, path, cpu, memory string) {
		got := limitsWith(t, "/", path, map[string]string{"v2/cpu.max": cpu, "v2/memory.max": memory, "memory/memory.stat": memory})
		if sum := got.Cores + got.MemoryBytes; got.Cores < 0 || got.MemoryBytes < 0 || math.IsNaN(sum) || math.IsInf(sum, 0) {
			t.Errorf("got %+v", got)
		}
	})
}
