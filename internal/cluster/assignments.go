package cluster

import (
	"cmp"
	"context"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Assignment is a topology's placement. Its epoch is 0 before the first.
type Assignment struct {
	gale.Assignment `thrift:"1,required"`
	// StartSecs says, for each slot, when it got its executors.
	StartSecs []int64     `thrift:"2,required"`
	Former    SlotHistory `thrift:"3,optional"`
}

// PutAssignment stores a placement: first gale's node, which counts, and then
// Storm's copy. codeDir is Nimbus's storm.local.dir.
func (s *State) PutAssignment(ctx context.Context, id string, a Assignment, owner, codeDir string) error {
	if err := putOwn(ctx, s, ownAssignmentsRoot+"/"+id, a); err != nil {
		return err
	}
	if err := s.put(ctx, assignmentsRoot+"/"+id, a.Storm(owner, codeDir)); err != nil || s.jstorm == nil {
		return err
	}
	return s.putJStormAssignment(ctx, id, a, codeDir)
}

// Storm returns the placement in Storm's form.
func (a Assignment) Storm(owner, codeDir string) storm.Assignment {
	wire := storm.Assignment{
		MasterCodeDir:         codeDir,
		NodeHost:              map[string]string{},
		ExecutorNodePort:      thrift.Pairs[[]int64, storm.NodeInfo]{},
		ExecutorStartTimeSecs: thrift.Pairs[[]int64, int64]{},
		WorkerResources:       thrift.Pairs[storm.NodeInfo, storm.WorkerResources]{},
		TotalSharedOffHeap:    map[string]float64{},
		Owner:                 owner,
	}
	for i, slot := range a.Slots {
		node := storm.NodeInfo{Node: slot.Node, Port: thrift.Set[int64]{int64(slot.Port)}}
		wire.NodeHost[slot.Node] = slot.Host
		// Storm's Nimbus needs resources for every slot, even if none are granted.
		wire.WorkerResources.Add(node, *cmp.Or(slot.Resources, new(WorkerResources(slot.Granted))))
		for _, e := range slot.Executors {
			executor := []int64{int64(e.First), int64(e.Last)}
			wire.ExecutorNodePort.Add(executor, node)
			wire.ExecutorStartTimeSecs.Add(executor, a.StartSecs[i])
		}
	}
	return wire
}

// StormAssignment returns Storm's copy of a placement, or [store.ErrNotFound].
func (s *State) StormAssignment(ctx context.Context, id string) (a storm.Assignment, err error) {
	if id == "" || strings.Contains(id, "/") {
		return a, store.ErrNotFound
	}
	if s.jstorm != nil {
		if _, err := s.jstorm.store.Get(ctx, jstormBasesRoot+"/"+id); err != nil {
			return a, err
		}
		_, a, err = s.fromJStorm(ctx, id)
		return a, err
	}
	err = s.get(ctx, assignmentsRoot+"/"+id, &a)
	return a, err
}
