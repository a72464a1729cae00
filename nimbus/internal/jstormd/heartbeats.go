package jstormd

import (
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/nimbus/internal/leader"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/workers"
	"github.com/gale/gale/nimbus/internal/liveness"
)

// JStorm's workers do not report to Nimbus. Each topology has a system task, the topology master, which gathers the
// heartbeats and the metrics of all tasks and relays them. This file turns those into the leader's worker metrics.

// clockSlack lets a task's uptime exceed its slot's age by some seconds, since both are rounded and come from different clocks.
const clockSlack = 5

func totalsOf(m *workers.Metrics) *workerTotals {
	if m.RelayState == nil {
		m.RelayState = new(workerTotals)
	}
	return m.RelayState.(*workerTotals)
}

// recordHeartbeats takes the heartbeats that a topology master has gathered, and stores those that are valid.
func (s service) recordHeartbeats(l *leader.Leader, beats jstorm.TopologyTaskHbInfo) error {
	ref := topologies.Ref{ID: beats.TopologyID}
	top, err := l.Topologies.Find(ref)
	if err != nil {
		return nil // The topology has been killed since. An error would make the master write a node for it.
	}
	sent := beats.TaskHbs
	beats.TaskHbs = map[int32]jstorm.TaskHeartbeat{}
	l.Workers.Relay(top, func(i int, m *workers.Metrics, now time.Time) (*gale.WorkerStats, bool) {
		totals, tasks := totalsOf(m), cluster.TasksOf(top.Assignment.Slots[i])
		known := maps.Collect(maps.All(totals.beats))
		for _, task := range tasks {
			// A master that starts relays the stored heartbeats, which may be those of an earlier worker.
			if beat, has := sent[task]; has && beat != known[task] && int64(beat.Uptime) <= now.Unix()-top.Assignment.StartSecs[i]+clockSlack {
				known[task] = beat
			}
		}
		maps.Copy(beats.TaskHbs, known)
		if maps.Equal(known, totals.beats) {
			return nil, false
		}
		totals.noteBeats(totals.beats, known, len(tasks), now)
		totals.beats = known
		return totals.statsAtBeat(top.Record, tasks, now), true
	})
	// The write lock keeps the node from being written after the topology has been purged.
	return l.Term.Write(func() error {
		if _, gone := l.Topologies.Find(ref); gone == nil {
			l.Term.Warn("cannot store heartbeats", s.nodes.PutTaskHeartbeats(l.Term.Context(), beats, top.Record.Runtime), "topology", top.ID)
		}
		return nil
	})
}

// recordCounts takes what the tasks of a topology have done in the last minute.
func recordCounts(l *leader.Leader, id string, done []gale.TaskStats) {
	top, err := l.Topologies.Find(topologies.Ref{ID: id})
	if err != nil {
		return // The topology has been killed since.
	}
	minute := make(map[int32]gale.TaskStats, len(done))
	for _, task := range done {
		minute[task.Task] = task
	}
	l.Workers.Relay(top, func(i int, m *workers.Metrics, now time.Time) (*gale.WorkerStats, bool) {
		totals, tasks := totalsOf(m), cluster.TasksOf(top.Assignment.Slots[i])
		if totals.startedAt.IsZero() || !totals.add(tasks, minute, now) {
			return nil, false
		}
		report := totals.stats(top.Record, tasks, now)
		if m.Latest != nil && m.Latest.UptimeSecs == report.UptimeSecs {
			// Readers recognize a new report by its uptime, and a heartbeat has already come within this second.
			totals.startedAt = totals.startedAt.Add(-time.Second)
			report.UptimeSecs++
		}
		return report, true
	})
}

// WatchMasters runs until the term ends. While a topology's master is silent, it keeps the topology's other workers
// under Java supervisors from timing out, since their heartbeats can only arrive through that master.
func WatchMasters(l *leader.Leader) {
	for !l.Term.Ended() {
		for _, top := range l.Topologies.All() {
			if jvm.Family(top.Record.Runtime) == jvm.JStorm {
				extendIfMasterIsSilent(l, top)
			}
		}
		backoff.Sleep(l.Term.Context(), l.Workers.PollInterval())
	}
}

func extendIfMasterIsSilent(l *leader.Leader, top *topologies.Topology) {
	masters := model.TaskIDs(top.Record.Tasks)[model.MasterID]
	at := slices.IndexFunc(top.Assignment.Slots, func(slot gale.Slot) bool {
		return len(masters) > 0 && slices.Contains(cluster.TasksOf(slot), masters[0])
	})
	if at < 0 {
		return
	}
	heard := time.Unix(int64(l.Workers.Metrics(top.ID, top.Assignment.Slots[at]).HeardSecs), 0)
	if time.Since(heard) < l.Workers.Timeout()/2 {
		return
	}
	supervisors := l.Hosts.Supervisors()
	for i, slot := range top.Assignment.Slots {
		if i != at && slices.ContainsFunc(supervisors, func(s cluster.Supervisor) bool { return s.ID == slot.Node && s.IsJava() }) {
			l.Workers.ExtendTimeout(liveness.WorkerOf(top.ID, slot))
		}
	}
}
