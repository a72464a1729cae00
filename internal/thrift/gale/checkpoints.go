package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// The methods of Nimbus for savepoints. Nimbus serves one request per topology at a time. A request expires unless its
// client repeats it every few seconds.
var (
	// RequestSavepoint makes a request, or repeats it.
	RequestSavepoint = thrift.NewMethod[SavepointArgs, thrift.Void](service+"requestSavepoint", unavailable, (*storm.NotAliveException)(nil))
	// FinishSavepoint ends a request that has its result, and returns the result. If the request had Last set, the
	// topology is killed. A result without a label means that there is none yet.
	FinishSavepoint = thrift.NewMethod[SavepointArgs, SavepointResult](service+"finishSavepoint", unavailable, (*storm.NotAliveException)(nil))
	// CancelSavepoint ends a request at once.
	CancelSavepoint = thrift.NewMethod[SavepointArgs, thrift.Void](service+"cancelSavepoint", unavailable, (*storm.NotAliveException)(nil))
)

// GetStorage says where a topology keeps its checkpoints and dead letters, or kept them until it was killed.
var GetStorage = thrift.NewMethod[storm.NameArgs, Storage](service+"getStorage", unavailable)

// Storage is where a topology keeps what outlasts its workers.
type Storage struct {
	// OnNimbus says that checkpoints go to Nimbus's file store and not to the supervisor's directory, unless
	// gale.checkpoint.dir is set.
	OnNimbus bool `thrift:"1,optional" json:"onNimbus,omitempty"`
	// Lineage names the checkpoint directory. It is the id of the first topology that used the directory.
	Lineage string `thrift:"2,optional" json:"lineage,omitempty"`
	// Generation counts the topologies that have used the directory before this one.
	Generation int64 `thrift:"3,optional" json:"generation,omitempty"`
	// Resumes is the id of the killed topology whose state this one continues from.
	Resumes string `thrift:"4,optional" json:"resumes,omitempty"`
	// From is the location of that topology's checkpoints, if they lie elsewhere.
	From string `thrift:"5,optional" json:"from,omitempty"`
	// Superseded is the location of checkpoints that can be deleted once the topology has taken its own.
	Superseded string `thrift:"6,optional" json:"superseded,omitempty"`
	// Checkpoint is the number of a recent checkpoint in the directory, or 0 if none is known.
	Checkpoint int64 `thrift:"7,optional" json:"checkpoint,omitempty"`
	// Location is the location of the checkpoint directory, as the workers have reported it.
	Location string `thrift:"8,optional" json:"location,omitempty"`
	// DeadLetters is the location of the dead letters.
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
	// TimeMillis is the Unix time at which the checkpoint began.
	TimeMillis     int64 `thrift:"2,required"`
	DurationMillis int64 `thrift:"3,required"`
	// Keys and Bytes measure the keyed state in the checkpoint.
	Keys  int64 `thrift:"4,required"`
	Bytes int64 `thrift:"5,required"`
	// Rollbacks counts the rollbacks since the coordinator's worker started.
	Rollbacks int64            `thrift:"6,required"`
	Savepoint *SavepointResult `thrift:"7,optional"`
	// Location is where the topology's checkpoints are stored.
	Location string `thrift:"8,required"`
	// Imported says that checkpoint ID lies elsewhere, since the topology has yet to take one of its own.
	Imported bool `thrift:"9,optional"`
	// Error says why the topology cannot find or use the checkpoint that it is to start from.
	Error string `thrift:"10,optional"`
	// Stateful is nil until all tasks have opened.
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
	// Label is chosen by the client, to recognize the result.
	Label string `thrift:"1,required" json:"label"`
	// Last stops further checkpoints after this one, and so all commits, until the request ends.
	Last bool `thrift:"2,required" json:"last"`
}

// SavepointResult answers the request with its label. Error is empty if the savepoint is at Location.
type SavepointResult struct {
	Label    string `thrift:"1,required"`
	Location string `thrift:"2,required"`
	Error    string `thrift:"3,required"`
}
