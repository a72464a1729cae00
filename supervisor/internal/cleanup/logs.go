package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
)

// RunLogCleaner deletes old logs and profiles under workers-artifacts, like the cleaner of Storm's log viewer, until ctx ends.
func RunLogCleaner(ctx context.Context, cfg conf.Config, log *slog.Logger) {
	limits := logLimits{
		Age:       conf.LogCleanupAgeMins.Duration(cfg),
		PerWorker: int64(conf.LogsMaxPerWorkerMB.Get(cfg)) << 20,
		Sum:       int64(conf.LogsMaxSumMB.Get(cfg)) << 20,
	}
	for due := true; due; due = backoff.Sleep(ctx, conf.LogCleanupIntervalSecs.Duration(cfg)) {
		if err := deleteOldLogs(artifacts.Root(cfg), limits, time.Now()); err != nil {
			log.Warn("cannot delete old logs", "error", err)
		}
	}
}

// logLimits bound the files under one root.
type logLimits struct {
	Age time.Duration
	// PerWorker and Sum are in bytes.
	PerWorker, Sum int64
}

type logFile struct {
	fs.FileInfo
	dir   string
	inUse bool
}

// deleteOldLogs deletes the oldest files until the limits hold, but none that a live worker
// writes to. It touches only ROOT/TOPOLOGY/PORT/FILE, since the root may hold other things.
func deleteOldLogs(root string, limits logLimits, now time.Time) (err error) {
	var files []logFile
	var dirs []string
	var sum int64
	sizes := map[string]int64{}
	for _, topology := range entries(root) {
		for _, port := range entries(filepath.Join(root, topology.Name())) {
			dir := filepath.Join(root, topology.Name(), port.Name())
			if _, err := strconv.ParseUint(port.Name(), 10, 16); err != nil || !isLogDir(dir) {
				continue
			}
			dirs = append(dirs, dir)
			live := processExists(string(logfile.ReadUntrusted(filepath.Join(dir, artifacts.Pid), 32)))
			for _, entry := range entries(dir) {
				if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Name() != artifacts.ReadersFile {
					files = append(files, logFile{info, dir, live && artifacts.IsCurrent(info.Name())})
					sum, sizes[dir] = sum+info.Size(), sizes[dir]+info.Size()
				}
			}
		}
	}
	slices.SortFunc(files, func(a, b logFile) int { return a.ModTime().Compare(b.ModTime()) })
	remove := func(due func(logFile) bool) {
		files = slices.DeleteFunc(files, func(f logFile) bool {
			if f.inUse || !due(f) {
				return false
			}
			sum, sizes[f.dir] = sum-f.Size(), sizes[f.dir]-f.Size()
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.dir, f.Name())))
			return true
		})
	}
	remove(func(f logFile) bool { return now.Sub(f.ModTime()) > limits.Age || sizes[f.dir] > limits.PerWorker })
	remove(func(logFile) bool { return sum > limits.Sum })
	for _, dir := range dirs {
		// The list of readers goes only with the last log. A starting worker opens its logs before it writes that list.
		if left := entries(dir); len(left) == 1 && left[0].Name() == artifacts.ReadersFile {
			err = errors.Join(err, os.Remove(filepath.Join(dir, artifacts.ReadersFile)))
		}
		if syscall.Rmdir(dir) == nil { // it fails unless the directory is empty
			_ = syscall.Rmdir(filepath.Dir(dir))
		}
	}
	return err
}

// entries lists a directory. It returns nothing for a path that is no directory, or has just been deleted.
func entries(dir string) []fs.DirEntry {
	all, _ := os.ReadDir(dir)
	return all
}

func isLogDir(dir string) bool {
	return slices.ContainsFunc(entries(dir), func(e fs.DirEntry) bool { return artifacts.IsWorkerFile(e.Name()) })
}

// processExists asks the kernel and not the registry, since several supervisors may share a root. Signal 0 sends nothing.
func processExists(pid string) bool {
	n, err := strconv.Atoi(strings.TrimSpace(pid))
	return err == nil && n > 0 && !errors.Is(syscall.Kill(n, 0), syscall.ESRCH)
}
