// Package gale declares the Thrift types and methods that are gale's own.
//
// Nimbus serves the methods on the same port as Storm's. Their names carry the
// version of the service, so a peer without it answers "unknown method".
package gale

import (
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

const service = "gale.v1."

var unavailable *Unavailable

// The methods of Nimbus.
var (
	// AwaitWork is a supervisor's long poll for its assignments. It returns all of them as soon as they differ from
	// those that the supervisor knows. If the wait ends first, it returns only the known digest.
	AwaitWork = thrift.NewMethod[AwaitWorkArgs, Work](service+"awaitWork", unavailable)
	// ReportWorkers sends Nimbus the heartbeats and metrics of a node's workers. The result says when to call again.
	ReportWorkers = thrift.NewMethod[ReportArgs, ReportResult](service+"reportWorkers", unavailable)
	// ReportExit tells Nimbus that a worker ended without being asked to.
	ReportExit = thrift.NewMethod[ExitArgs, thrift.Void](service+"reportExit", unavailable)
	// FinishProfile withdraws one of [TopologyWork.Profiles], once it is carried out.
	// A request that has replaced it, with another time stamp, stays.
	FinishProfile = thrift.NewMethod[storm.ProfilerArgs, thrift.Void](service+"finishProfile", unavailable)
	// GetPlatforms lists each GOOS/GOARCH on which a supervisor runs native workers, sorted.
	GetPlatforms = thrift.NewMethod[thrift.Void, []string](service+"getPlatforms", unavailable)
	// GetWorkers returns the latest report of each live worker of the topology with this name.
	GetWorkers = thrift.NewMethod[GetWorkersArgs, []WorkerReport](service+"getWorkers", unavailable, (*storm.NotAliveException)(nil))
)

// Unavailable says that this Nimbus is not the leader, or has not loaded the cluster's state yet.
type Unavailable struct {
	Reason string `thrift:"1,required"`
}

func (e *Unavailable) Error() string { return e.Reason }

// AwaitWorkArgs are the arguments of [AwaitWork].
type AwaitWorkArgs struct {
	Node string `thrift:"1,required"`
	// Known is the Digest of the work that the node has. 0 gets an answer at once.
	Known int64 `thrift:"2,required"`
	// WaitMillis is capped at one minute.
	WaitMillis int32 `thrift:"3,required"`
	// Cores is the host's number of cores, and ClockMillis is its Unix time.
	Cores       int32 `thrift:"60,optional"`
	ClockMillis int64 `thrift:"61,optional"`
}

// Work holds the assignments of all topologies that have a slot on one node.
type Work struct {
	// Digest is equal for equal work, and never 0.
	Digest     int64          `thrift:"1,required"`
	Topologies []TopologyWork `thrift:"2,required"`
}

// TopologyWork is a topology with a slot on the node. Its Directive lists the
// slots of all nodes. A worker is restarted when its slot's Since changes.
type TopologyWork struct {
	ID        string                 `thrift:"1,required" json:"id"`
	Name      string                 `thrift:"2,required" json:"name"`
	Tasks     []model.ComponentTasks `thrift:"3,required" json:"tasks"`
	Directive Directive              `thrift:"4,required" json:"directive"`
	Jar       Blob                   `thrift:"5,required" json:"jar"`
	Code      Blob                   `thrift:"6,required" json:"code"`
	Conf      Blob                   `thrift:"7,required" json:"conf"`
	// Files are the blobs of topology.blobstore.map, and the dependency jars, sorted by key.
	Files []File `thrift:"8,optional" json:"files,omitempty"`
	// LogLevels holds log levels by logger. A level with a ResetLogLevelTimeoutEpoch expires at that time.
	LogLevels   map[string]storm.LogLevel `thrift:"9,optional" json:"logLevels,omitempty"`
	Credentials map[string]string         `thrift:"10,optional" json:"credentials,omitempty"`
	// Debug holds the sampling options by component. The entry under the topology's ID applies to the components that
	// have none.
	Debug map[string]storm.DebugOptions `thrift:"11,optional" json:"debug,omitempty"`
	// Profiles are the open requests for this node's workers.
	Profiles  []storm.ProfileRequest `thrift:"12,optional" json:"profiles,omitempty"`
	Savepoint *SavepointRequest      `thrift:"20,optional" json:"savepoint,omitempty"`
	Storage   Storage                `thrift:"21,optional" json:"storage,omitzero"`
	// Runtime names the stock workers' runtime, such as storm@2.8.3. It is empty for native workers.
	Runtime string `thrift:"30,optional" json:"runtime,omitempty"`
	Owner   string `thrift:"31,optional" json:"owner,omitempty"`
	// StormVersions holds, by key, each [BlobEntry.StormVersion] that is set.
	StormVersions map[string]int64 `thrift:"32,optional" json:"stormVersions,omitempty"`
	// Previous is set during a rolling update. See [TopologyWork.For].
	Previous *PreviousCode `thrift:"40,optional" json:"-"`
}

// File is a blob that a topology's workers find in their working directory.
type File struct {
	Blob Blob `thrift:"1,required" json:"blob"`
	// LocalName is a file name without a directory.
	LocalName string `thrift:"2,required" json:"localName"`
	// Uncompress says that the blob is an archive, and LocalName the directory of its content.
	Uncompress bool `thrift:"3,required" json:"uncompress"`
	// WorkerRestart says that a new version restarts the workers.
	WorkerRestart bool `thrift:"4,required" json:"workerRestart"`
	// Dependency marks a jar for the class path.
	Dependency bool `thrift:"5,required" json:"dependency"`
}

// Blob names a file that Nimbus serves. Version is the CRC-32C of its content.
type Blob struct {
	Key     string `thrift:"1,required" json:"key"`
	Version int64  `thrift:"2,required" json:"version"`
}

// ReportArgs are the arguments of [ReportWorkers].
type ReportArgs struct {
	Node    string         `thrift:"1,required"`
	Workers []WorkerReport `thrift:"2,required"`
}

// ReportResult is the result of [ReportWorkers].
type ReportResult struct {
	// IntervalMillis is the time from this report to the next: a second, or more in a large cluster.
	IntervalMillis int32 `thrift:"1,required"`
}

// WorkerID names the worker that was started for one [Slot] of a node.
type WorkerID struct {
	TopologyID string `thrift:"1,required"`
	Port       int32  `thrift:"2,required"`
	Since      int64  `thrift:"3,required"`
}

// WorkerReport is a worker's heartbeat. Stats is nil if it has sent no metrics yet.
type WorkerReport struct {
	Worker WorkerID     `thrift:"1,required"`
	Stats  *WorkerStats `thrift:"2,optional"`
	// Measured holds, by name, the latest values that Storm's processWorkerMetrics has reported for the worker.
	Measured map[string]float64 `thrift:"3,optional"`
	// AgeMillis is how long ago Stats first arrived. Only Nimbus sets it.
	AgeMillis int64 `thrift:"4,optional"`
	// Previous is a stock worker's report before Stats, so that a client can compute rates without waiting a minute.
	Previous *WorkerStats `thrift:"5,optional"`
}

// ExitArgs are the arguments of [ReportExit].
type ExitArgs struct {
	Node   string   `thrift:"1,required"`
	Worker WorkerID `thrift:"2,required"`
	Reason string   `thrift:"3,required"`
	// Move asks for another slot at once, if one is free: a restart in this
	// one is unlikely to help, as when its port is taken.
	Move bool `thrift:"4,required"`
}

// GetWorkersArgs are the arguments of [GetWorkers].
type GetWorkersArgs struct {
	Name string `thrift:"1,required"`
}
