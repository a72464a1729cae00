package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// The methods of Nimbus for savepoints. It serves one request of a topology at a time, and a request ends by
// itself unless its client repeats it every few seconds.
var (
	// RequestSavepoint makes a request, or repeats it.
	RequestSavepoint = thrift.NewMethod[SavepointArgs, thrift.Void](service+"requestSavepoint", unavailable, (*storm.NotAliveException)(nil))
	// FinishSavepoint ends a request that has its result, and returns that. If it was for the last
	// savepoint, the topology is killed. A result without a label says that there is none yet.
	FinishSavepoint = thrift.NewMethod[SavepointArgs, SavepointResult](service+"finishSavepoint", unavailable, (*storm.NotAliveException)(nil))
	// CancelSavepoint ends a request at once.
	CancelSavepoint = thrift.NewMethod[SavepointArgs, thrift.Void](service+"cancelSavepoint", unavailable, (*storm.NotAliveException)(nil))
)

// GetStorage says where a topology keeps its checkpoints and dead letters, or kept them until it was killed.
var GetStorage = thrift.NewMethod[storm.NameArgs, Storage](service+"getStorage", unavailable)

// Storage is where a topology keeps what outlasts its workers.
type Storage struct {
	// OnNimbus says that checkpoints go there, and not to the supervisor's folder, unless gale.checkpoint.dir is set.
	OnNimbus bool `thrift:"1,optional" json:"onNimbus,omitempty"`
	// Lineage names the folder of the checkpoints. It is the id of the first topology that has used it.
	Lineage string `thrift:"2,optional" json:"lineage,omitempty"`
	// Generation counts the topologies that have used it before.
	Generation int64 `thrift:"3,optional" json:"generation,omitempty"`
	// Resumes is the id of the killed topology whose state this one goes on with.
	Resumes string `thrift:"4,optional" json:"resumes,omitempty"`
	// From is the location of that one's checkpoints, if they lie elsewhere.
	From string `thrift:"5,optional" json:"from,omitempty"`
	// Superseded is the location of checkpoints that can go, once the topology has its own.
	Superseded string `thrift:"6,optional" json:"superseded,omitempty"`
	// Checkpoint is the number of a recent checkpoint in the folder, or 0 if none is known.
	Checkpoint int64 `thrift:"7,optional" json:"checkpoint,omitempty"`
	// Location is that of the folder, as the workers have reported it.
	Location string `thrift:"8,optional" json:"location,omitempty"`
	// DeadLetters is their location.
	DeadLetters string `thrift:"9,optional" json:"deadLetters,omitempty"`
	// Stopped is the lineage of the killed topology that gale.checkpoint.from comes from, if Nimbus knows it.
	Stopped string `thrift:"10,optional" json:"stopped,omitempty"`
}

// SavepointArgs are the arguments of [RequestSavepoint].
type SavepointArgs struct {
	Name    string           `thrift:"1,required"`
	Request SavepointRequest `thrift:"2,required"`
}

// CheckpointStats describe a topology's last checkpoint. ID is 0 before the first.
type CheckpointStats struct {
	ID int64 `thrift:"1,required"`
	// TimeMillis is the Unix time at which it was begun.
	TimeMillis     int64 `thrift:"2,required"`
	DurationMillis int64 `thrift:"3,required"`
	// Keys and Bytes measure its keyed state.
	Keys  int64 `thrift:"4,required"`
	Bytes int64 `thrift:"5,required"`
	// Rollbacks counts those since the coordinator's worker started.
	Rollbacks int64            `thrift:"6,required"`
	Savepoint *SavepointResult `thrift:"7,optional"`
	// Location is that of the topology's checkpoints.
	Location string `thrift:"8,required"`
	// Imported says that checkpoint ID lies elsewhere, since the topology has yet to take one of its own.
	Imported bool `thrift:"9,optional"`
	// Error says why the topology cannot find or use the checkpoint that it is to start from.
	Error string `thrift:"10,optional"`
	// Stateful is known once all tasks have opened.
	Stateful *StatefulBolts `thrift:"11,optional"`
	// Failure is the cause of the last rollback.
	Failure string `thrift:"12,optional"`
	// WaitsFor says what keeps the next checkpoint from completing, if anything does.
	WaitsFor string `thrift:"13,optional"`
}

// StatefulBolts names the bolts with keyed state, timers or windows.
type StatefulBolts struct {
	IDs []string `thrift:"1,required"`
}

// SavepointRequest asks a topology for a savepoint.
type SavepointRequest struct {
	// Label is the client's own, to know the result by.
	Label string `thrift:"1,required" json:"label"`
	// Last stops the checkpoints after this one, and so all commits, until the request ends.
	Last bool `thrift:"2,required" json:"last"`
}

// SavepointResult answers the request with its label. Error is empty if the savepoint is at Location.
type SavepointResult struct {
	Label    string `thrift:"1,required"`
	Location string `thrift:"2,required"`
	Error    string `thrift:"3,required"`
}
