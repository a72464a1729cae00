package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// The supervisor's tests use the kernel's groups, of the one version that a host has. This checks the files of version 2 anywhere.
func TestFilesOfTheUnifiedHierarchy(t *testing.T) {
	top := t.TempDir()
	mounts := []*procfs.MountInfo{{FSType: "ext4", SuperOptions: map[string]string{"cpu": ""}}, {FSType: "cgroup2", MountPoint: top}}
	if _, err := open(mounts, "storm"); err == nil || !strings.Contains(err.Error(), "no mounted hierarchy has the controller cpu") {
		t.Errorf("without controllers: %v", err)
	}
	for file, text := range map[string]string{"cgroup.controllers": "cpuset cpu memory\n", "cgroup.subtree_control": "cpu memory\n"} {
		if err := os.WriteFile(filepath.Join(top, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p, err := open(mounts, "../storm")
	if err == nil {
		err = p.Enter("w", Limits{Shares: 2048, Cores: 3, Bytes: 1 << 20}, 42)
	}
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		"cgroup.subtree_control": "cpu memory\n", "storm/cgroup.subtree_control": "+memory",
		"storm/w/cpu.weight": "200", "storm/w/cpu.max": "300000 100000", "storm/w/memory.max": "1048576", "storm/w/cgroup.procs": "42",
	} {
		if got, _ := os.ReadFile(filepath.Join(top, file)); string(got) != want {
			t.Errorf("%s holds %q, want %q", file, got, want)
		}
	}
}
