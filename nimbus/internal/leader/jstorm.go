package leader

import (
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/nimbus/internal/liveness"
)

// SetMetrics turns the metrics of a topology's JStorm workers on or off.
func (t *Term) SetMetrics(name string, on bool) error {
	return t.adjust(Ref{Name: name}, func(top *topology) error {
		top.Record.Workers.MetricsOff = !on
		if err := t.wrote(t.State.Records.Put(t.ctx, top.ID, top.Record)); err != nil {
			return err
		}
		return t.wrote(t.State.Topologies.PutBase(t.ctx, top.ID, top.Base))
	})
}

// clockSlack lets a task's uptime pass its slot's age, since each is rounded and comes from another clock.
const clockSlack = 5

// TaskBeats takes the heartbeats that the master of a JStorm topology has gathered.
func (t *Term) TaskBeats(beats jstorm.TopologyTaskHbInfo) error {
	top, err := t.find(Ref{ID: beats.TopologyID})
	if err != nil {
		return nil // It has been killed since. An error would make the master write a node for it.
	}
	news := beats.TaskHbs
	beats.TaskHbs = map[int32]jstorm.TaskHeartbeat{}
	t.mu.Lock()
	now := time.Now()
	for i, slot := range top.Assignment.Slots {
		worker, tasks := liveness.WorkerOf(top.ID, slot), cluster.TasksOf(slot)
		f := t.figures[worker]
		if f == nil {
			continue
		}
		known := maps.Collect(maps.All(f.taskBeats))
		for _, task := range tasks {
			// A master that starts passes on the stored ones, which may be those of an earlier worker.
			if beat, sent := news[task]; sent && beat != known[task] && int64(beat.Uptime) <= now.Unix()-top.Assignment.StartSecs[i]+clockSlack {
				known[task] = beat
			}
		}
		if !maps.Equal(known, f.taskBeats) {
			f.counted.noteBeats(f.taskBeats, known, len(tasks), now)
			f.taskBeats = known
			t.heard(worker, f.counted.statsAtBeat(top.Record, tasks, now), now)
		}
		maps.Copy(beats.TaskHbs, known)
	}
	t.mu.Unlock()
	return t.change(func() error {
		layout, stored := t.State.Layout.(*jstormlayout.Layout)
		if _, gone := t.find(Ref{ID: top.ID}); gone == nil && stored {
			t.warn("cannot store heartbeats", layout.PutTaskHeartbeats(t.ctx, beats, top.Record.Runtime), "topology", top.ID)
		}
		return nil
	})
}

// excuseSilence spares the workers of a JStorm topology whose master is silent, since their heartbeats go through it.
func (t *Term) excuseSilence(top *topology) {
	masters := model.TaskIDs(top.Record.Tasks)[model.MasterID]
	at := slices.IndexFunc(top.Assignment.Slots, func(slot gale.Slot) bool {
		return len(masters) > 0 && slices.Contains(cluster.TasksOf(slot), masters[0])
	})
	if at < 0 || time.Since(time.Unix(int64(t.figuresOf(top.ID, top.Assignment.Slots[at]).heardSecs), 0)) < t.taskTimeout/2 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, slot := range top.Assignment.Slots {
		if i != at && slices.ContainsFunc(t.supervisors, func(s cluster.Supervisor) bool { return s.ID == slot.Node && s.IsJava() }) {
			t.monitor.Heartbeat(liveness.WorkerOf(top.ID, slot), time.Now())
		}
	}
}
