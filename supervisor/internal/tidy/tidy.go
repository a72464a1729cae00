// Package tidy deletes workers' old logs and profiles.
package tidy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
)

// Limits bound the files under one root.
type Limits struct {
	Age time.Duration
	// PerWorker and Sum are in bytes.
	PerWorker, Sum int64
}

type file struct {
	fs.FileInfo
	dir   string
	inUse bool
}

// Artifacts deletes the oldest files until the limits hold, but none that a live worker
// writes to. It touches only ROOT/TOPOLOGY/PORT/FILE, since the root may hold other things.
func Artifacts(root string, limits Limits, now time.Time) (err error) {
	var files []file
	var dirs []string
	var sum int64
	sizes := map[string]int64{}
	for _, topology := range entries(root) {
		for _, port := range entries(filepath.Join(root, topology.Name())) {
			dir := filepath.Join(root, topology.Name(), port.Name())
			if _, err := strconv.ParseUint(port.Name(), 10, 16); err != nil || !isWorkers(dir) {
				continue
			}
			dirs = append(dirs, dir)
			live := exists(string(logfile.ReadUntrusted(filepath.Join(dir, artifacts.Pid), 32)))
			for _, entry := range entries(dir) {
				if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Name() != artifacts.Readers {
					files = append(files, file{info, dir, live && artifacts.IsCurrent(info.Name())})
					sum, sizes[dir] = sum+info.Size(), sizes[dir]+info.Size()
				}
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int { return a.ModTime().Compare(b.ModTime()) })
	remove := func(due func(file) bool) {
		files = slices.DeleteFunc(files, func(f file) bool {
			if f.inUse || !due(f) {
				return false
			}
			sum, sizes[f.dir] = sum-f.Size(), sizes[f.dir]-f.Size()
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.dir, f.Name())))
			return true
		})
	}
	remove(func(f file) bool { return now.Sub(f.ModTime()) > limits.Age || sizes[f.dir] > limits.PerWorker })
	remove(func(file) bool { return sum > limits.Sum })
	for _, dir := range dirs {
		// Who may read the logs is known for as long as any is left. A starting worker has opened its logs first.
		if left := entries(dir); len(left) == 1 && left[0].Name() == artifacts.Readers {
			err = errors.Join(err, os.Remove(filepath.Join(dir, artifacts.Readers)))
		}
		if syscall.Rmdir(dir) == nil { // it fails unless the directory is empty
			_ = syscall.Rmdir(filepath.Dir(dir))
		}
	}
	return err
}

// entries is empty for what is no directory, or has just gone.
func entries(dir string) []fs.DirEntry {
	all, _ := os.ReadDir(dir)
	return all
}

func isWorkers(dir string) bool {
	return slices.ContainsFunc(entries(dir), func(e fs.DirEntry) bool { return artifacts.IsOwn(e.Name()) })
}

// exists asks for the process, not this supervisor, since several may share a root. Signal 0 sends nothing.
func exists(pid string) bool {
	n, err := strconv.Atoi(strings.TrimSpace(pid))
	return err == nil && n > 0 && !errors.Is(syscall.Kill(n, 0), syscall.ESRCH)
}
