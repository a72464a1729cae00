// Package workerlink is the contract between a supervisor and a native worker: how the worker is started, and how the
// two talk afterwards.
//
// The supervisor writes a [Spec], and starts the worker with its path in [SpecEnv]. The worker then calls the
// supervisor over a Unix socket: it sends a [Report] each second, and long-polls for new assignments and [Controls].
// [Run] is the worker's side, and [Serve] the supervisor's.
package workerlink

import (
	"os"
	"slices"

	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/thrift/gale"
)

// Versions are those of the contract that this build speaks, as a supervisor and as a worker.
var Versions = model.Versions{Min: 1, Max: 1}

// A topology's binary learns its role from the environment, so its arguments stay its own.
const (
	// SpecEnv names the file that holds a Spec as JSON. The process is that worker.
	SpecEnv = "GALE_WORKER_SPEC"
	// DescribeEnv names a file. The process writes a model.Description there as JSON, and exits.
	DescribeEnv = "GALE_DESCRIBE"
)

// HasRole reports whether gale or Storm has started this process, as opposed to a user.
func HasRole() bool {
	return slices.ContainsFunc([]string{SpecEnv, DescribeEnv, ComponentEnv, LocalEnv}, func(name string) bool {
		_, set := os.LookupEnv(name)
		return set
	})
}

// StateDir is the subdirectory of Spec.PidDir that has the files of keyed state, in a directory for each task.
const StateDir = "state"

// WorkDir is the subdirectory of Spec.PidDir in which shell children run, if they do not run in the resources
// directory.
const WorkDir = "work"

// ExitReplaced is the exit code of a worker that has learned that another worker has its tasks.
const ExitReplaced = 75

// ExitInvalidTopology is the exit code of a program that was asked for its topology, and has printed the errors in it.
const ExitInvalidTopology = 65

// Spec is all that a worker needs to start.
type Spec struct {
	// Versions are those that the supervisor speaks.
	model.Versions
	TopologyID   string `json:"topologyId"`
	TopologyName string `json:"topologyName"`
	WorkerID     string `json:"workerId"`
	Node         string `json:"node"`
	Port         int32  `json:"port"`
	// Incarnation rises with each worker that is started in this slot.
	Incarnation int64 `json:"incarnation"`
	// BindHost is the address to listen on. Empty means all.
	BindHost string `json:"bindHost"`
	// Socket is the path of the supervisor's Unix socket.
	Socket string `json:"socket"`
	// Nimbuses, as host:port, get the heartbeats while the supervisor is away.
	Nimbuses []string `json:"nimbuses"`
	// NimbusRoute says how to connect and authenticate to them.
	NimbusRoute token.DialOptions `json:"nimbusRoute,omitzero"`
	// ResourceDir is the jar's unpacked resources directory.
	ResourceDir string `json:"resourceDir"`
	// PidDir is where shell children note their process ids.
	PidDir string `json:"pidDir"`
	// CheckpointDir is for the checkpoints of topologies that name no other place.
	CheckpointDir string `json:"checkpointDir"`
	// Temporary says that the checkpoints end with the worker, as in a local run. A stop then counts as the end of
	// the input, so that open windows are emitted.
	Temporary bool `json:"-"`
	// LogDir holds the files behind the worker's stdout and stderr, which it rotates by LogPolicy.
	LogDir    string         `json:"logDir"`
	LogPolicy logfile.Policy `json:"logPolicy"`
	// UnsentErrorsFile is where the worker saves its errors while the supervisor is away.
	UnsentErrorsFile string `json:"heldFile"`
	// StopGraceMillis is the time between SIGTERM and SIGKILL.
	StopGraceMillis int64 `json:"stopGraceMillis"`

	Conf     conf.Config    `json:"conf"`
	Topology model.Topology `json:"topology"`
	// Tasks includes the system components.
	Tasks     []model.ComponentTasks `json:"tasks"`
	Directive gale.Directive         `json:"directive"`
	Controls  Controls               `json:"controls"`
	// Host is set if the topology has Java code. Only gale itself serves as the worker of such a topology.
	Host *Host `json:"host,omitempty"`
}

// Host says how to start the JVM that runs a worker's Java tasks.
type Host struct {
	Program string   `json:"program"`
	Args    []string `json:"args"`
	Dir     string   `json:"dir"`
	// Env adds variables, as NAME=value.
	Env []string `json:"env"`
	// CodeFile and ConfFile are the topology's stormcode.ser and stormconf.ser.
	CodeFile string `json:"codeFile"`
	ConfFile string `json:"confFile"`
}

// StderrFile returns the name of the file in LogDir behind the worker's stderr. If there is a JVM, its logging library
// owns the usual one.
func (s *Spec) StderrFile() string {
	if s.Host != nil {
		return artifacts.JVMStderr
	}
	return artifacts.Stderr
}
