// Package artifacts knows where workers' logs lie: in Storm's workers-artifacts layout.
package artifacts

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// The files in a worker's folder. Successive workers of a slot append to the same logs.
const (
	// Stderr is that of a native worker. A JVM's logging library writes it, and rolls it.
	Stderr = "worker.log"
	Stdout = "worker.log.out"
	// JVMStderr is apart from Stderr, since a roll would leave it writing to a deleted file.
	JVMStderr = "worker.log.err"
	Events    = "events.log"
	Pid       = "worker.pid"
)

// Logs returns the names of the files that hold what a worker prints.
func Logs() []string { return []string{Stderr, Stdout, JVMStderr} }

const indexSuffix = ".times"

// IndexOf returns the name of the file that says when one of [Logs] was written. It does not match *.log*.
func IndexOf(log string) string { return strings.Replace(log, ".log", "", 1) + indexSuffix }

// IsIndex reports whether [IndexOf] has given a name.
func IsIndex(name string) bool { return strings.HasSuffix(name, indexSuffix) }

// IsCurrent reports whether a live worker needs the file of this name.
func IsCurrent(name string) bool {
	return IsIndex(name) || slices.Contains(append(Logs(), Events, Pid, "worker.log.metrics", ReadersFile), name)
}

// IsWorkerFile reports whether the name shows a file to be a worker's.
func IsWorkerFile(name string) bool {
	return slices.ContainsFunc([]string{"worker.", Events, "recording-", "heap-", "jstack-", "gc.log"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

// Root returns the folder that has one for each topology.
func Root(cfg conf.Config) string {
	root := conf.WorkersArtifactsDir.Get(cfg)
	if filepath.IsAbs(root) {
		return root
	}
	return filepath.Join(conf.StormLogDir.Get(cfg), root)
}

// Dir returns the folder of a topology's worker on one port.
func Dir(cfg conf.Config, topologyID string, port int32) string {
	return filepath.Join(Root(cfg), topologyID, strconv.Itoa(int(port)))
}
