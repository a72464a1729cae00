package jstormlayout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

// RejectForeign implements [cluster.TopologyLayout]. A root that has Storm's topologies is opened in Storm's layout,
// so there are none here.
func (*Layout) RejectForeign(context.Context) error { return nil }

// TopologyIDs implements [cluster.TopologyLayout].
func (l *Layout) TopologyIDs(ctx context.Context) ([]string, error) {
	return l.root.Children(ctx, BasesRoot)
}

// Base implements [cluster.TopologyLayout].
func (l *Layout) Base(ctx context.Context, id string) (storm.StormBase, error) {
	base, _, err := l.readTopology(ctx, id)
	return base, err
}

// PutBase implements [cluster.TopologyLayout]. It also writes the task map, which a rebalance may have changed.
func (l *Layout) PutBase(ctx context.Context, id string, base storm.StormBase) error {
	if err := l.storm.PutBase(ctx, id, base); err != nil {
		return err
	}
	r, err := l.records.Get(ctx, id)
	if err != nil {
		return err
	}
	if err := cmp.Or(l.put(ctx, TasksRoot+"/"+id, taskMap(r)), l.root.Put(ctx, errorsRoot+"/"+id, nil)); err != nil {
		return err
	}
	return l.put(ctx, BasesRoot+"/"+id, jstormwire.Base{
		StormName: base.Name, LanchTimeSecs: base.LaunchTimeSecs, Status: statusOf(base), EnableMonitor: !r.Workers.MetricsOff,
	})
}

// RemoveTopology implements [cluster.TopologyLayout].
func (l *Layout) RemoveTopology(ctx context.Context, id string) error {
	if err := l.deleteUnder(ctx, id, BasesRoot, assignmentsRoot); err != nil {
		return err
	}
	return l.storm.RemoveTopology(ctx, id)
}

// PurgeTopology implements [cluster.TopologyLayout]. It includes Storm's node of the status, which is left behind if
// a Nimbus of JStorm has removed the topology.
func (l *Layout) PurgeTopology(ctx context.Context, id string) error {
	return l.deleteUnder(ctx, id, assignmentsRoot, TasksRoot, heartbeatsRoot, errorsRoot,
		"/metrics", "/backpressure", "/gray_upgrade", StormNodesRoot+"/storms")
}

// deleteUnder deletes a topology's node under each of these roots.
func (l *Layout) deleteUnder(ctx context.Context, id string, roots ...string) error {
	for _, root := range roots {
		if err := l.root.Delete(ctx, root+"/"+id); err != nil {
			return err
		}
	}
	return nil
}

func taskMap(r cluster.Record) jstormwire.Tasks {
	tasks := jstormwire.Tasks{}
	for component, ids := range model.TaskIDs(r.Tasks) {
		for _, id := range ids {
			tasks[id] = jstormwire.Task{ComponentID: component, ComponentType: string(r.RoleOf(component))}
		}
	}
	return tasks
}

// Tasks returns a topology's tasks as JStorm has numbered them. A component that has grown has several ranges.
func (l *Layout) Tasks(ctx context.Context, id string) (runs []model.ComponentTasks, _ error) {
	var tasks jstormwire.Tasks
	err := l.get(ctx, TasksRoot+"/"+id, &tasks)
	for _, task := range slices.Sorted(maps.Keys(tasks)) {
		if last := len(runs) - 1; last >= 0 && runs[last].Last == task-1 && runs[last].Component == tasks[task].ComponentID {
			runs[last].Last = task
		} else {
			runs = append(runs, model.ComponentTasks{Component: tasks[task].ComponentID, First: task, Last: task})
		}
	}
	return runs, err
}

// readTopology translates JStorm's nodes of a topology to Storm's types. Storm's node of the status, if there is one,
// supplies the fields that JStorm lacks.
func (l *Layout) readTopology(ctx context.Context, id string) (base storm.StormBase, _ storm.Assignment, _ error) {
	var stored jstormwire.Base
	var placed jstormwire.Assignment
	unlessAbsent := func(err error) error {
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		return err
	}
	runs, err := l.Tasks(ctx, id)
	statusErr := l.get(ctx, BasesRoot+"/"+id, &stored)
	assignmentErr := l.get(ctx, assignmentsRoot+"/"+id, &placed)
	base, baseErr := l.storm.Base(ctx, id)
	err = cmp.Or(statusErr, unlessAbsent(assignmentErr), unlessAbsent(baseErr), err)
	if errors.Is(err, store.ErrNotFound) {
		err = errors.Join(cluster.ErrUnreadable, err)
	}

	var a cluster.Assignment
	for _, w := range placed.Workers {
		slot, started := gale.Slot{Node: w.NodeID, Host: cmp.Or(placed.NodeHost[w.NodeID], w.Hostname), Port: w.Port}, int32(0)
		for _, task := range w.Tasks {
			slot.Executors = append(slot.Executors, model.Executor{First: task, Last: task})
			started = max(started, placed.TaskStartTimeSecs[task])
		}
		a.Slots, a.StartSecs = append(a.Slots, slot), append(a.StartSecs, int64(started))
	}
	if own, _ := l.records.Assignment(ctx, id); base.Name == "" || len(own.Slots) != len(a.Slots) && len(a.Slots) > 0 {
		base.NumWorkers = int32(max(len(a.Slots), 1))
	}
	if record, _ := l.records.Get(ctx, id); base.Name == "" || !slices.Equal(record.Tasks, runs) {
		base.ComponentExecutors = map[string]int32{}
		for _, run := range runs {
			base.ComponentExecutors[run.Component] += run.Last - run.First + 1
		}
	}
	base.Name, base.LaunchTimeSecs = stored.StormName, stored.LanchTimeSecs
	return withStatus(base, stored.Status), a.Storm(base.Owner, placed.MasterCodeDir), err
}

func statusOf(base storm.StormBase) jstormwire.Status {
	status := jstormwire.Status{Type: strings.ToLower(base.Status.String()), KillTimeSecs: -1, DelaySecs: -1}
	action := cmp.Or(base.TopologyActionOptions, new(storm.TopologyActionOptions))
	if wait := cmp.Or(cmp.Or(action.KillOptions, new(storm.KillOptions)).WaitSecs, cmp.Or(action.RebalanceOptions, new(storm.RebalanceOptions)).WaitSecs); wait != nil {
		status.KillTimeSecs, status.DelaySecs = *wait, *wait
	}
	if base.Status == storm.Rebalancing {
		status.OldStatus = new(statusOf(storm.StormBase{Status: base.PrevStatus}))
	}
	return status
}

// withStatus returns base with the status that JStorm has stored. It drops a rebalance that JStorm has begun, since
// the options of that rebalance were only in the memory of JStorm's Nimbus.
func withStatus(base storm.StormBase, status jstormwire.Status) storm.StormBase {
	if statusOf(base).Type == status.Type {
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
func (l *Layout) MetricsOff(ctx context.Context, id string) bool {
	var base jstormwire.Base
	return l.get(ctx, BasesRoot+"/"+id, &base) == nil && !base.EnableMonitor
}

// PutTaskHeartbeats stores the heartbeats of a topology's tasks. JStorm's Nimbus takes a topology without them for dead.
func (l *Layout) PutTaskHeartbeats(ctx context.Context, beats jstorm.TopologyTaskHbInfo, runtime string) error {
	data, err := jstormwire.EncodeThrift(beats, jvm.Version(runtime))
	if err != nil {
		return err
	}
	return l.root.Put(ctx, heartbeatsRoot+"/"+beats.TopologyID, data)
}
