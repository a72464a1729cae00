package jstormlayout

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// AssignmentIDs implements [cluster.AssignmentLayout].
func (l *Layout) AssignmentIDs(ctx context.Context) ([]string, error) {
	return l.root.Children(ctx, assignmentsRoot)
}

// Assignment implements [cluster.AssignmentLayout].
func (l *Layout) Assignment(ctx context.Context, id string) (storm.Assignment, error) {
	if _, err := l.root.Get(ctx, BasesRoot+"/"+id); err != nil {
		return storm.Assignment{}, err
	}
	_, a, err := l.readTopology(ctx, id)
	return a, err
}

// PutAssignment implements [cluster.AssignmentLayout]. It also writes the backup that [Layout.PreviousPlacement] reads.
func (l *Layout) PutAssignment(ctx context.Context, id string, a cluster.Assignment, owner, codeDir string) error {
	if err := l.storm.PutAssignment(ctx, id, a, owner, codeDir); err != nil {
		return err
	}
	r, err := l.records.Get(ctx, id)
	if err != nil {
		return err
	}
	wire := jstormwire.Assignment{MasterCodeDir: codeDir + "/nimbus/stormdist/" + id, NodeHost: map[string]string{}, TaskStartTimeSecs: map[int32]int32{}}
	for i, slot := range a.Slots {
		constraint := model.ConstraintFor(r.Workers.Constraints, slot.Executors)
		wire.Workers = append(wire.Workers, jstormwire.Worker{
			NodeID: slot.Node, Hostname: slot.Host, Port: slot.Port, Tasks: cluster.TasksOf(slot), JVM: constraint.JVM,
			MemSize: cmp.Or(constraint.HeapBytes, r.Workers.HeapBytes, conf.JStormWorkerBytes(nil)),
		})
		wire.NodeHost[slot.Node] = slot.Host
		wire.TimeStamp = max(wire.TimeStamp, 1000*a.StartSecs[i])
		for _, task := range cluster.TasksOf(slot) {
			wire.TaskStartTimeSecs[task] = int32(a.StartSecs[i])
		}
	}
	if err := l.put(ctx, assignmentsRoot+"/"+id, wire); err != nil || len(a.Slots) == 0 {
		return err
	}
	return l.put(ctx, backupsRoot+"/"+nameOf(id), jstormwire.Backup{ComponentTasks: model.TaskIDs(r.Tasks), Assignment: wire})
}

// nameOf returns a topology's name: its id without the counter and the time.
func nameOf(id string) string {
	parts := strings.Split(id, "-")
	return strings.Join(parts[:max(len(parts)-2, 1)], "-")
}

// PreviousPlacement returns constraints that put tasks into the slots that they had in the last topology of this
// name. It covers each component that has as many tasks as it had then.
func (l *Layout) PreviousPlacement(ctx context.Context, name string, tasks []model.ComponentTasks) (constraints []model.PlacementConstraint, _ error) {
	var old jstormwire.Backup
	if err := l.get(ctx, backupsRoot+"/"+name, &old); errors.Is(err, store.ErrNotFound) || errors.Is(err, cluster.ErrUnreadable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	renumbered := map[int32]int32{}
	for component, ids := range model.TaskIDs(tasks) {
		if before := old.ComponentTasks[component]; len(before) == len(ids) {
			for i, id := range before {
				renumbered[id] = ids[i]
			}
		}
	}
	for _, w := range old.Assignment.Workers {
		constraint := model.PlacementConstraint{Host: w.Hostname, Port: w.Port}
		for _, id := range w.Tasks {
			if task, kept := renumbered[id]; kept {
				constraint.Tasks = append(constraint.Tasks, task)
			}
		}
		if len(constraint.Tasks) > 0 {
			constraints = append(constraints, constraint)
		}
	}
	return constraints, nil
}
