package cluster

import (
	"context"
	"slices"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// Record is what gale stores of a topology beyond the legacy nodes.
type Record struct {
	Runtime string `thrift:"1,required"`
	// Platforms lists the GOOS/GOARCH of a Go topology's binaries. If it is empty, any host will do.
	Platforms []string               `thrift:"2,required"`
	Tasks     []model.ComponentTasks `thrift:"3,required"`
	Spouts    []string               `thrift:"4,required"`
	// MessageTimeoutSecs is the default wait of a kill or a rebalance.
	MessageTimeoutSecs int32     `thrift:"5,required"`
	Jar                gale.Blob `thrift:"6,required"`
	Code               gale.Blob `thrift:"7,required"`
	Conf               gale.Blob `thrift:"8,required"`
	// CodeVersion rises with each change of a blob.
	CodeVersion  int64  `thrift:"9,required"`
	StormVersion string `thrift:"10,optional"`
	Needs        Needs  `thrift:"11,optional"`
	ExactlyOnce  bool   `thrift:"15,optional"`
	// CheckpointNode is set if the checkpoints lie on the local disk of this supervisor.
	CheckpointNode string `thrift:"16,optional"`
	// Storage lacks what Nimbus derives: OnNimbus and DeadLetters.
	Storage gale.Storage `thrift:"17,optional"`

	// Files are the users' blobs that the workers need. Their versions are not stored here.
	Files []gale.File `thrift:"20,optional"`
	// Readers are the users and groups who see the topology in the history.
	Readers Readers `thrift:"21"`
	// TakenOver lists the topology's blobs as they were when gale took it over from a Java Nimbus.
	TakenOver []gale.BlobEntry `thrift:"30,optional"`
	// Libraries are the jars that the client has uploaded beside the topology's jar.
	Libraries []gale.Blob `thrift:"40,optional"`
	Workers   WorkerSpec  `thrift:"41,optional"`
	Update    *Update     `thrift:"42,optional"`
	// Revisions counts the updates and rollbacks.
	Revisions int32 `thrift:"43,optional"`
	// AutoscaleSecs is the period over which autoscaling measures, or 0 if autoscaling is off.
	AutoscaleSecs int32 `thrift:"60,optional"`
	// Replay marks a topology that is removed once it has processed all of its input.
	Replay bool `thrift:"61,optional"`
	// WhyStock says why the submit has given Java code stock workers, if the topology did not ask for them.
	WhyStock string `thrift:"62,optional"`
}

// WorkerSpec is what a topology asks of its workers and their placement. It is zero where the dialect has no such settings.
type WorkerSpec struct {
	// HeapBytes is the heap of a worker whose constraint names none.
	HeapBytes   int64                       `thrift:"1,optional"`
	Constraints []model.PlacementConstraint `thrift:"2,optional"`
	// OnePerHost lists the components whose tasks should each have a host of their own.
	OnePerHost []string `thrift:"3,optional"`
	// MetricsOff says that an operator has turned off the metrics of the stock workers.
	MetricsOff bool `thrift:"4,optional"`
}

// TakesCheckpoints reports whether the topology is known to take checkpoints.
func (r Record) TakesCheckpoints() bool { return r.ExactlyOnce || r.Storage.Checkpoint > 0 }

// Blobs returns the topology's jar, code and configuration, and then its libraries.
func (r Record) Blobs() []gale.Blob {
	return append([]gale.Blob{r.Jar, r.Code, r.Conf}, r.Libraries...)
}

// RoleOf says whether a component is a spout or a bolt. System components count as bolts.
func (r Record) RoleOf(component string) model.Role {
	if slices.Contains(r.Spouts, component) {
		return model.Spout
	}
	return model.Bolt
}

// RecordStore stores gale's own record of each topology.
type RecordStore struct{ nodes nodes }

// NewRecordStore returns the records in s, for a [Layout] that derives its nodes from them.
func NewRecordStore(s store.Store) *RecordStore { return &RecordStore{nodes{s}} }

// Put stores a topology's record. It is the first write of a submit, so that [TopologyStore.Leftovers] finds
// whatever an interrupted submit leaves.
func (s *RecordStore) Put(ctx context.Context, id string, r Record) error {
	return putVersioned(ctx, s.nodes, galeTopologiesRoot+"/"+id, r)
}

// Get returns a topology's record, or [store.ErrNotFound].
func (s *RecordStore) Get(ctx context.Context, id string) (Record, error) {
	return getVersioned[Record](ctx, s.nodes, galeTopologiesRoot+"/"+id)
}

// Assignment returns gale's own node of a topology's assignment, or [store.ErrNotFound].
func (s *RecordStore) Assignment(ctx context.Context, id string) (Assignment, error) {
	return getVersioned[Assignment](ctx, s.nodes, galeAssignmentsRoot+"/"+id)
}
