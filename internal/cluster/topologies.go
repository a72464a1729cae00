package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift/storm"
)

// Topology is all that is stored of a live topology.
type Topology struct {
	ID         string
	Base       storm.StormBase
	Record     Record
	Assignment Assignment
}

// Broken starts the scheduling status of a topology whose blobs are lost.
const Broken = "broken: "

// TopologyStore stores which topologies exist, and their status.
type TopologyStore struct {
	nodes  nodes
	layout TopologyLayout
}

// Create is the last step of a submit: it makes the topology exist.
func (s *TopologyStore) Create(ctx context.Context, id string, base storm.StormBase) error {
	for _, root := range []string{workerBeatsRoot, errorsRoot} {
		if err := s.nodes.Put(ctx, root+"/"+id, nil); err != nil {
			return err
		}
	}
	return s.PutBase(ctx, id, base)
}

// PutBase stores a topology's status.
func (s *TopologyStore) PutBase(ctx context.Context, id string, base storm.StormBase) error {
	return s.layout.PutBase(ctx, id, base)
}

// All returns the live topologies. A topology that gale has yet to take over has a zero record.
func (s *TopologyStore) All(ctx context.Context) ([]Topology, error) {
	if err := s.layout.RejectForeign(ctx); err != nil {
		return nil, err
	}
	ids, err := s.layout.TopologyIDs(ctx)
	if err != nil {
		return nil, err
	}
	return readAll(ids, func(id string) (Topology, error) { return s.read(ctx, id) })
}

func (s *TopologyStore) read(ctx context.Context, id string) (t Topology, err error) {
	records := RecordStore{s.nodes}
	t.ID = id
	t.Record, err = records.Get(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return t, err
	}
	t.Base, err = s.layout.Base(ctx, id)
	if err != nil {
		return t, err
	}
	t.Assignment, err = records.Assignment(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return t, err
}

// Remove ends a topology. [TopologyStore.Purge] then deletes its other nodes.
func (s *TopologyStore) Remove(ctx context.Context, id string) error {
	return s.layout.RemoveTopology(ctx, id)
}

// Leftovers returns the ids of topologies that have nodes but do not exist.
// No submit may be under way.
func (s *TopologyStore) Leftovers(ctx context.Context) ([]string, error) {
	var ids []string
	for _, root := range []string{galeTopologiesRoot, galeEventsRoot, workerBeatsRoot, errorsRoot} {
		children, err := s.nodes.Children(ctx, root)
		if err != nil {
			return nil, err
		}
		ids = append(ids, children...)
	}
	live, err := s.layout.TopologyIDs(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool {
		_, found := slices.BinarySearch(live, id)
		return found
	}), nil
}

// Purge deletes the nodes of a topology that no longer exists. The record goes last, so that
// [TopologyStore.Leftovers] finds what an interrupted purge leaves.
func (s *TopologyStore) Purge(ctx context.Context, id string) error {
	if err := s.layout.PurgeTopology(ctx, id); err != nil {
		return err
	}
	var paths []string
	for _, key := range []string{stormwire.JarKey(id), stormwire.CodeKey(id), stormwire.ConfKey(id)} {
		paths = append(paths, blobsRoot+"/"+key, blobSequenceRoot+"/"+key)
	}
	for _, service := range tokenServices {
		paths = append(paths, tokenKeysPath(service, id))
	}
	for _, root := range []string{
		store.WorkerLoginsRoot, assignmentsRoot, galeAssignmentsRoot, galeEventsRoot, workerBeatsRoot, errorsRoot,
		credentialsRoot, logConfigsRoot, profilesRoot, backpressureRoot, galeTopologiesRoot,
	} {
		paths = append(paths, root+"/"+id)
	}
	return s.nodes.deleteAll(ctx, paths...)
}
