package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// liveIDs goes by JStorm's nodes in its layout, since its Nimbus may have led meanwhile.
func (s *State) liveIDs(ctx context.Context) ([]string, error) {
	if s.jstorm != nil {
		return s.jstorm.store.Children(ctx, jstormBasesRoot)
	}
	return s.store.Children(ctx, stormsRoot)
}

// JStormTasks returns a topology's tasks as JStorm has numbered them. A component that has grown has several runs.
func (s *State) JStormTasks(ctx context.Context, id string) (runs []model.ComponentTasks, _ error) {
	var tasks jstormwire.Tasks
	err := s.jstorm.get(ctx, jstormTasksRoot+"/"+id, &tasks)
	for _, task := range slices.Sorted(maps.Keys(tasks)) {
		if last := len(runs) - 1; last >= 0 && runs[last].Last == task-1 && runs[last].Component == tasks[task].ComponentID {
			runs[last].Last = task
		} else {
			runs = append(runs, model.ComponentTasks{Component: tasks[task].ComponentID, First: task, Last: task})
		}
	}
	return runs, err
}

// fromJStorm returns what JStorm's nodes say of a topology, in Storm's forms.
func (s *State) fromJStorm(ctx context.Context, id string) (base storm.StormBase, _ storm.Assignment, _ error) {
	var theirs jstormwire.Base
	var placed jstormwire.Assignment
	unlessAbsent := func(err error) error {
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		return err
	}
	runs, err := s.JStormTasks(ctx, id)
	err = cmp.Or(s.jstorm.get(ctx, jstormBasesRoot+"/"+id, &theirs), unlessAbsent(s.jstorm.get(ctx, assignmentsRoot+"/"+id, &placed)),
		unlessAbsent(s.get(ctx, stormsRoot+"/"+id, &base)), err)
	if errors.Is(err, store.ErrNotFound) {
		err = errors.Join(ErrUnreadable, err)
	}

	var a Assignment
	for _, w := range placed.Workers {
		slot, started := gale.Slot{Node: w.NodeID, Host: cmp.Or(placed.NodeHost[w.NodeID], w.Hostname), Port: w.Port}, int32(0)
		for _, task := range w.Tasks {
			slot.Executors, started = append(slot.Executors, model.Executor{First: task, Last: task}), max(started, placed.TaskStartTimeSecs[task])
		}
		a.Slots, a.StartSecs = append(a.Slots, slot), append(a.StartSecs, int64(started))
	}
	if own, _ := getOwn[Assignment](ctx, s, ownAssignmentsRoot+"/"+id); base.Name == "" || len(own.Slots) != len(a.Slots) && len(a.Slots) > 0 {
		base.NumWorkers = int32(max(len(a.Slots), 1))
	}
	if record, _ := s.record(ctx, id); base.Name == "" || !slices.Equal(record.Tasks, runs) {
		base.ComponentExecutors = map[string]int32{}
		for _, run := range runs {
			base.ComponentExecutors[run.Component] += run.Last - run.First + 1
		}
	}
	base.Name, base.LaunchTimeSecs = theirs.StormName, theirs.LanchTimeSecs
	return withJStormStatus(base, theirs.Status), a.Storm(base.Owner, placed.MasterCodeDir), err
}

// withJStormStatus drops a rebalance that JStorm has begun, since its options were only in that Nimbus's memory.
func withJStormStatus(base storm.StormBase, status jstormwire.Status) storm.StormBase {
	if jstormStatus(base).Type == status.Type {
		return base
	}
	if status.Type == "rebalancing" && status.OldStatus != nil {
		status = *status.OldStatus
	}
	base.Status, base.TopologyActionOptions = storm.Active, nil
	switch status.Type {
	case "inactive":
		base.Status = storm.Inactive
	case "killed":
		base.Status, base.TopologyActionOptions = storm.Killed, &storm.TopologyActionOptions{KillOptions: &storm.KillOptions{WaitSecs: new(max(status.DelaySecs, 0))}}
	}
	return base
}

// MetricsOff reports whether JStorm's node says that a topology's metrics are turned off.
func (s *State) MetricsOff(ctx context.Context, id string) bool {
	var base jstormwire.Base
	return s.jstorm.get(ctx, jstormBasesRoot+"/"+id, &base) == nil && !base.EnableMonitor
}

// JavaLeader returns the address of the leader's service for the clients of the root's layout.
func (s *State) JavaLeader(ctx context.Context) (Address, bool, error) {
	if s.jstorm == nil {
		return s.Leader(ctx)
	}
	text, err := JStormLeader(ctx, s.jstorm.store)
	if err != nil || text == "" {
		return Address{}, false, err
	}
	return parseLeader(JStormMaster, text)
}
