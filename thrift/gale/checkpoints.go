package gale

import (
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/storm"
)

// RequestSavepoint passes a request on to a topology's workers, in place of any before.
// The result comes with [GetWorkers]. A new leader forgets the request, so repeat it meanwhile.
var RequestSavepoint = thrift.NewMethod[SavepointArgs, thrift.Void](service+"requestSavepoint", unavailable, (*storm.NotAliveException)(nil))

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
}

// SavepointRequest asks a topology for a savepoint.
type SavepointRequest struct {
	// Label is the client's own, to know the result by.
	Label string `thrift:"1,required" json:"label"`
	// Last stops the checkpoints after this one, and so all commits, until another request takes its place.
	Last bool `thrift:"2,required" json:"last"`
}

// SavepointResult answers the request with its label. Error is empty if the savepoint is at Location.
type SavepointResult struct {
	Label    string `thrift:"1,required"`
	Location string `thrift:"2,required"`
	Error    string `thrift:"3,required"`
}
