// Package cgroup limits the CPU and memory of a worker and its descendants, with Linux's cgroups v1 or v2. [Open]
// returns the [Parent] under which each worker gets a group.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Limits are the resource limits of one group. Zero means no limit.
type Limits struct {
	// Shares is the weight on version 1's scale, where an ordinary process has 1,024.
	Shares, Cores int
	Bytes         int64
}

// A Parent is the group under which workers' groups are made. The methods of a nil *Parent do nothing.
type Parent struct{ cpu, memory hierarchy }

// A hierarchy is the parent's directory for one controller. unified marks cgroups v2.
type hierarchy struct {
	dir     string
	unified bool
}

const (
	processesFile = "cgroup.procs"
	// period is the time, in microseconds, over which a quota of CPU counts.
	period = 100_000
	// maxKillRounds bounds the attempts to kill the last processes of a group.
	maxKillRounds = 200
)

// Open makes the group at path, from the top of the hierarchies that have the controllers cpu and memory.
func Open(path string) (*Parent, error) {
	mounts, err := procfs.GetMounts()
	if err != nil {
		return nil, err
	}
	return open(mounts, path)
}

func open(mounts []*procfs.MountInfo, path string) (*Parent, error) {
	cpu, cpuErr := prepare(mounts, "cpu", path)
	memory, memoryErr := prepare(mounts, "memory", path)
	return &Parent{cpu, memory}, errors.Join(cpuErr, memoryErr)
}

func prepare(mounts []*procfs.MountInfo, controller, path string) (hierarchy, error) {
	for _, m := range mounts {
		_, has := m.SuperOptions[controller]
		p := hierarchy{filepath.Join(m.MountPoint, filepath.Join("/", path)), m.FSType == "cgroup2"}
		if p.unified {
			has = slices.Contains(words(m.MountPoint, "cgroup.controllers"), controller)
		}
		if !has || !strings.HasPrefix(m.FSType, "cgroup") {
			continue
		}
		err := errors.Join(os.MkdirAll(p.dir, 0o755), writable(p.dir))
		if err == nil && p.unified {
			err = delegate(m.MountPoint, p.dir, controller)
		}
		return p, err
	}
	return hierarchy{}, fmt.Errorf("no mounted hierarchy has the controller %s", controller)
}

func writable(dir string) error {
	const mayWrite = 2
	if err := syscall.Access(dir, mayWrite); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return nil
}

// delegate enables a controller for the children of dir, and for its ancestors as needed. It does not write to a
// group that has the controller already, since another user may own that group.
func delegate(top, dir, controller string) error {
	const file = "cgroup.subtree_control"
	if slices.Contains(words(dir, file), controller) {
		return nil
	}
	if dir != top {
		if err := delegate(top, filepath.Dir(dir), controller); err != nil {
			return err
		}
	}
	return write(dir, file, "+"+controller)
}

// Enter puts a process in the named group, under these limits.
func (p *Parent) Enter(name string, limits Limits, pid int) error {
	if p == nil {
		return nil
	}
	cpu, memory := filepath.Join(p.cpu.dir, name), filepath.Join(p.memory.dir, name)
	errs := []error{os.MkdirAll(cpu, 0o755), os.MkdirAll(memory, 0o755)}
	set := func(at hierarchy, wanted bool, oldFile string, oldValue any, file string, value any) {
		if !at.unified {
			file, value = oldFile, oldValue
		}
		if wanted {
			errs = append(errs, write(filepath.Join(at.dir, name), file, value))
		}
	}
	// Either scale keeps the ratios between workers.
	set(p.cpu, limits.Shares > 0, "cpu.shares", min(max(limits.Shares, 2), 1<<18), "cpu.weight", min(max(limits.Shares*100/1024, 1), 10_000))
	set(p.cpu, limits.Cores > 0, "cpu.cfs_quota_us", limits.Cores*period, "cpu.max", fmt.Sprint(limits.Cores*period, " ", period))
	set(p.memory, limits.Bytes > 0, "memory.limit_in_bytes", limits.Bytes, "memory.max", limits.Bytes)
	// Swapping would only slow down a worker that should be killed. Not every kernel accounts for swap.
	countsSwap := words(memory, "memory.memsw.limit_in_bytes") != nil || words(memory, "memory.swap.max") != nil
	set(p.memory, limits.Bytes > 0 && countsSwap, "memory.memsw.limit_in_bytes", limits.Bytes, "memory.swap.max", 0)
	return errors.Join(append(errs, write(cpu, processesFile, pid), write(memory, processesFile, pid))...)
}

// OOMKilled reports whether the kernel has killed a process of the group for want of memory.
func (p *Parent) OOMKilled(name string) bool {
	if p == nil {
		return false
	}
	dir := filepath.Join(p.memory.dir, name)
	counts := slices.Concat(words(dir, "memory.oom_control"), words(dir, "memory.events"))
	at := slices.Index(counts, "oom_kill")
	return at >= 0 && at+1 < len(counts) && counts[at+1] != "0"
}

// Remove kills what is left in a group, and deletes it.
func (p *Parent) Remove(name string) error {
	if p == nil {
		return nil
	}
	return errors.Join(remove(filepath.Join(p.cpu.dir, name)), remove(filepath.Join(p.memory.dir, name)))
}

func remove(dir string) (err error) {
	for range maxKillRounds {
		if err = os.Remove(dir); !errors.Is(err, syscall.EBUSY) {
			break
		}
		for _, word := range words(dir, processesFile) {
			// A process outside this PID namespace shows as 0.
			if pid, _ := strconv.Atoi(word); pid > 0 {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func words(dir, file string) []string {
	text, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return nil
	}
	return strings.Fields(string(text))
}

func write(dir, file string, value any) error {
	return os.WriteFile(filepath.Join(dir, file), fmt.Append(nil, value), 0o644)
}
