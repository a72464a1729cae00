// Package topologies is the leader's in-memory copy of the live topologies.
//
// A [Topology] is an immutable snapshot. Readers get snapshots from the [Registry], and need no lock to use them.
// A writer holds the term's write lock, changes a copy, stores it, and then publishes it through the [Editor].
// The [Loader] decodes a topology's code and configuration from its blobs.
package topologies

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/status"
)

// A Topology is never changed once it is published. A change publishes a copy, with new maps and slices where they differ.
type Topology struct {
	cluster.Topology
	Controls cluster.Controls
	// ProfileOutcomes has the latest outcome of profiling for each worker and action.
	ProfileOutcomes []gale.ProfileOutcome
	// Due is when a pending kill or rebalance takes effect. It is zero if none is pending.
	Due time.Time
	// Shortfall says why the topology is not placed as it asks.
	Shortfall string
	// Savepoint is nil unless a client is waiting for a savepoint.
	Savepoint *PendingSavepoint

	// [Editor.Publish] derives the remaining fields, so that no query has to walk the executors.

	// Broken says why the topology cannot start new workers.
	Broken string
	// Work is what supervisors are told, and Digest is its hash.
	Work                   gale.TopologyWork
	Digest                 uint64
	NumExecutors, NumTasks int32
	// Requested and Assigned are amounts by resource.
	Requested, Assigned map[string]float64
}

// PendingSavepoint is the one request for a savepoint that a topology's workers are serving. It is not stored,
// since its client repeats the request until it has the answer.
type PendingSavepoint struct {
	// Client is the label by which the client identifies itself.
	Client string
	// Request has a label of its own. The topology commits between two requests of one client, so the result of the
	// first must not be taken for that of the second.
	Request gale.SavepointRequest
	// ExpiresAt is in Unix nanoseconds. It is the only part of a published topology that changes in place.
	ExpiresAt atomic.Int64
}

// WithBase returns the topology with another status. The wait of a pending kill or rebalance starts again in full.
func (t Topology) WithBase(base storm.StormBase) Topology {
	t.Base, t.Due = base, time.Time{}
	if wait, pending := status.Wait(base); pending {
		t.Due = time.Now().Add(wait)
	}
	return t
}

// NeededBlobs returns all blobs that the topology's workers need.
func (t *Topology) NeededBlobs() []gale.Blob {
	all := t.Record.Blobs()
	for _, file := range t.Work.Files {
		all = append(all, file.Blob)
	}
	return all
}

// RequireComponent fails unless the topology has a component with this id.
func (t *Topology) RequireComponent(id string) error {
	if !slices.ContainsFunc(t.Record.Tasks, func(run model.ComponentTasks) bool { return run.Component == id }) {
		return fmt.Errorf("topology %q has no component %.300q", t.Base.Name, id)
	}
	return nil
}

// TasksByComponent counts the tasks in a slot. It includes the system components if system is set.
func (t *Topology) TasksByComponent(slot gale.Slot, system bool) map[string]int64 {
	counts := map[string]int64{}
	for _, e := range slot.Executors {
		if id := model.ComponentOf(t.Record.Tasks, e.First); system || !stats.IsSystem(id) {
			counts[id] += int64(e.Last - e.First + 1)
		}
	}
	return counts
}

// TargetsSlot reports whether a profiling request is for the worker in a slot.
func TargetsSlot(request storm.ProfileRequest, slot gale.Slot) bool {
	return request.NodeInfo.Node == slot.Host && slices.Equal(request.NodeInfo.Port, []int64{int64(slot.Port)})
}

// HasProfiledWorker reports whether a profiling request is for one of the topology's workers.
func (t *Topology) HasProfiledWorker(request storm.ProfileRequest) bool {
	return slices.ContainsFunc(t.Assignment.Slots, func(slot gale.Slot) bool { return TargetsSlot(request, slot) })
}

// savepointRequest returns what the workers are told. A request without a label cancels the previous one.
func (t *Topology) savepointRequest() *gale.SavepointRequest {
	if t.Savepoint == nil {
		return &gale.SavepointRequest{}
	}
	return &t.Savepoint.Request
}

// StorageKey returns the key under which a topology's checkpoints and dead letters outlast it.
func StorageKey(top cluster.Topology) string {
	return cluster.StorageKey(top.Base.Name, top.Base.Principal)
}

// StorageOf says where a topology keeps its checkpoints and dead letters, under Nimbus's configuration. A cluster
// with an embedded store has only one host, so its checkpoints can stay on the worker's disk.
func StorageOf(nimbusConf conf.Config, top cluster.Topology) gale.Storage {
	if !cluster.IsNative(top.Record.Runtime) {
		return gale.Storage{}
	}
	storage := top.Record.Storage
	storage.Lineage = cmp.Or(storage.Lineage, top.ID)
	storage.OnNimbus = top.Record.CheckpointNode == "" && conf.EmbeddedStore.Get(nimbusConf) == ""
	storage.DeadLetters = checkpoint.NimbusScheme + deadletter.Dir(StorageKey(top))
	return storage
}
