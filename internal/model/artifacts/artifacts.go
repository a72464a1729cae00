// Package artifacts names the directories and files of workers' logs, in Storm's workers-artifacts layout.
package artifacts

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// The files in a worker's directory. Successive workers of a slot append to the same logs.
const (
	// Stderr is the stderr of a native worker. In a stock worker, the JVM's logging library writes and rotates this
	// file.
	Stderr = "worker.log"
	Stdout = "worker.log.out"
	// JVMStderr is a file of its own, since a rotation of Stderr would leave the JVM writing to a deleted file.
	JVMStderr = "worker.log.err"
	Events    = "events.log"
	Pid       = "worker.pid"
)

// Logs returns the names of the files that hold what a worker prints.
func Logs() []string { return []string{Stderr, Stdout, JVMStderr} }

const indexSuffix = ".times"

// IndexOf returns the name of the file that records when the parts of one of [Logs] were written. The name does not
// match *.log*.
func IndexOf(log string) string { return strings.Replace(log, ".log", "", 1) + indexSuffix }

// IsIndex reports whether name is a result of [IndexOf].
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

// Root returns the directory that has a subdirectory for each topology.
func Root(cfg conf.Config) string {
	root := conf.WorkersArtifactsDir.Get(cfg)
	if filepath.IsAbs(root) {
		return root
	}
	return filepath.Join(conf.StormLogDir.Get(cfg), root)
}

// Dir returns the directory of a topology's worker on one port.
func Dir(cfg conf.Config, topologyID string, port int32) string {
	return filepath.Join(Root(cfg), topologyID, strconv.Itoa(int(port)))
}
