package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// formatVersion is field 1 of each node under /gale. It rises when an older gale must not read on.
const formatVersion = 1

// Record is what gale knows of a topology beyond Storm's nodes.
type Record struct {
	Runtime string `thrift:"1,required"`
	// Platforms are those of a Go topology's binaries. None means any.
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
	// CheckpointNode is the supervisor on whose own disk the checkpoints lie, if they do.
	CheckpointNode string `thrift:"16,optional"`
	// Storage lacks what Nimbus derives: OnNimbus and DeadLetters.
	Storage gale.Storage `thrift:"17,optional"`

	// Files are the users' blobs that the workers need. Their versions are not stored here.
	Files []gale.File `thrift:"20,optional"`
	// Readers are those to whom the history shows the topology.
	Readers Readers `thrift:"21"`
	// Inherited are its blobs as they were when it was taken over from a Java Nimbus.
	Inherited []gale.BlobEntry `thrift:"30,optional"`
	// Libraries are the jars that a client of JStorm has sent beside the topology's.
	Libraries []gale.Blob  `thrift:"40,optional"`
	JStorm    JStormRecord `thrift:"41,optional"`
	Update    *Update      `thrift:"42,optional"`
	// Revisions counts the updates and rollbacks.
	Revisions int32 `thrift:"43,optional"`
	// AutoscaleSecs is the window of autoscaling, or 0 if that is off.
	AutoscaleSecs int32 `thrift:"60,optional"`
	// Replay marks a topology that is removed once it has worked off its input.
	Replay bool `thrift:"61,optional"`
}

// TakesCheckpoints reports whether the topology is known to.
func (r Record) TakesCheckpoints() bool { return r.ExactlyOnce || r.Storage.Checkpoint > 0 }

// Broken starts the scheduling status of a topology whose blobs are lost.
const Broken = "broken: "

// Blobs returns the topology's jar, code and configuration, and then its libraries.
func (r Record) Blobs() []gale.Blob {
	return append([]gale.Blob{r.Jar, r.Code, r.Conf}, r.Libraries...)
}

type versioned[T any] struct {
	Version int32 `thrift:"1,required"`
	Value   T     `thrift:"2,required"`
}

func putOwn[T any](ctx context.Context, s *State, path string, v T) error {
	return s.put(ctx, path, versioned[T]{formatVersion, v})
}

func getOwn[T any](ctx context.Context, s *State, path string) (T, error) {
	var node versioned[T]
	err := s.get(ctx, path, &node)
	// The version comes first, so it is known even if the rest makes no sense.
	if node.Version > formatVersion {
		err = fmt.Errorf("%w: %s has format %d, and this gale knows only %d: upgrade it", ErrUnreadable, path, node.Version, formatVersion)
	}
	return node.Value, err
}

// Topology is all that is stored of a live topology.
type Topology struct {
	ID         string
	Base       storm.StormBase
	Record     Record
	Assignment Assignment
}

// PutRecord stores a topology's record. It is the first write of a submit, so
// that [State.Leftovers] finds whatever an interrupted one leaves.
func (s *State) PutRecord(ctx context.Context, id string, r Record) error {
	return putOwn(ctx, s, ownTopologiesRoot+"/"+id, r)
}

// CreateTopology is the last step of a submit: it makes the topology exist.
func (s *State) CreateTopology(ctx context.Context, id string, base storm.StormBase) error {
	for _, root := range []string{workerBeatsRoot, errorsRoot} {
		if err := s.store.Put(ctx, root+"/"+id, nil); err != nil {
			return err
		}
	}
	return s.PutBase(ctx, id, base)
}

// PutBase stores a topology's status.
func (s *State) PutBase(ctx context.Context, id string, base storm.StormBase) error {
	if err := s.put(ctx, stormsRoot+"/"+id, base); err != nil || s.jstorm == nil {
		return err
	}
	return s.putJStormBase(ctx, id, base)
}

// Topologies returns the live topologies. One that gale has yet to take over has no record.
func (s *State) Topologies(ctx context.Context) ([]Topology, error) {
	if jstorm, err := s.store.Children(ctx, jstormBasesRoot); err != nil {
		return nil, err
	} else if len(jstorm) > 0 {
		return nil, foreign(jstormBasesRoot+"/"+jstorm[0], "JStorm")
	}
	ids, err := s.liveIDs(ctx)
	if err != nil {
		return nil, err
	}
	return readAll(ids, func(id string) (Topology, error) { return s.topology(ctx, id) })
}

func foreign(path, owner string) error {
	return fmt.Errorf("%w: %s is a topology of %s, which gale cannot take over: kill it there, or give gale another storm.zookeeper.root",
		ErrUnreadable, path, owner)
}

func (s *State) topology(ctx context.Context, id string) (t Topology, err error) {
	t.ID = id
	t.Record, err = getOwn[Record](ctx, s, ownTopologiesRoot+"/"+id)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	if err == nil && s.jstorm != nil {
		t.Base, _, err = s.fromJStorm(ctx, id)
	} else if err == nil {
		err = s.get(ctx, stormsRoot+"/"+id, &t.Base)
	}
	if err != nil {
		return t, err
	}
	t.Assignment, err = getOwn[Assignment](ctx, s, ownAssignmentsRoot+"/"+id)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return t, err
}

// RemoveTopology ends a topology. The assignment goes first, since Storm's
// Nimbus cannot start with one that has no status.
func (s *State) RemoveTopology(ctx context.Context, id string) error {
	if err := s.jstorm.remove(ctx, id, jstormBasesRoot, assignmentsRoot); err != nil {
		return err
	}
	return s.deleteAll(ctx, assignmentsRoot+"/"+id, stormsRoot+"/"+id)
}

// Leftovers returns the ids of topologies that have nodes but do not exist.
// No submit may be under way.
func (s *State) Leftovers(ctx context.Context) ([]string, error) {
	var ids []string
	for _, root := range []string{ownTopologiesRoot, ownEventsRoot, workerBeatsRoot, errorsRoot} {
		children, err := s.store.Children(ctx, root)
		if err != nil {
			return nil, err
		}
		ids = append(ids, children...)
	}
	live, err := s.liveIDs(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool {
		_, found := slices.BinarySearch(live, id)
		return found
	}), nil
}

// Purge removes the nodes of a topology that no longer exists.
func (s *State) Purge(ctx context.Context, id string) error {
	if err := s.jstorm.remove(ctx, id, assignmentsRoot, jstormTasksRoot, jstormBeatsRoot, jstormErrorsRoot, "/metrics", "/backpressure", "/gray_upgrade"); err != nil {
		return err
	}
	var paths []string
	if s.jstorm != nil {
		paths = append(paths, stormsRoot+"/"+id) // JStorm's Nimbus may have removed the topology
	}
	for _, key := range []string{stormwire.JarKey(id), stormwire.CodeKey(id), stormwire.ConfKey(id)} {
		paths = append(paths, blobsRoot+"/"+key, blobSequenceRoot+"/"+key)
	}
	for _, service := range tokenServices {
		paths = append(paths, tokenKeysPath(service, id))
	}
	for _, root := range []string{store.GuestsRoot, assignmentsRoot, ownAssignmentsRoot, ownEventsRoot, workerBeatsRoot, errorsRoot, credentialsRoot, logConfigsRoot, profilesRoot, backpressureRoot, ownTopologiesRoot} {
		paths = append(paths, root+"/"+id)
	}
	return s.deleteAll(ctx, paths...)
}
