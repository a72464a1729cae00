package workers

import (
	"errors"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/pacemaker"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/liveness"
)

// maxPollInterval matches Storm 1, whose workers write a heartbeat every 3 seconds.
const maxPollInterval = 3 * time.Second

// PollInterval returns how often to look for the heartbeats of stock workers.
func (t *Tracker) PollInterval() time.Duration {
	return max(min(t.timeout/reportsPerTimeout, maxPollInterval), time.Second)
}

// PollStockWorkers reads the heartbeats that Storm's workers write to ZooKeeper or Pacemaker, until the term ends. They
// carry the workers' statistics. Under a supervisor of Storm 1, or a Java one with Pacemaker, they are also the only sign
// of life.
func (t *Tracker) PollStockWorkers(heartbeats *cluster.HeartbeatStore, supervisors func() []cluster.Supervisor) {
	var warned time.Time
	for !t.Term.Ended() {
		var unavailable error
		live := supervisors()
		for _, top := range t.Topologies.All() {
			if jvm.Family(top.Record.Runtime) != jvm.Storm {
				continue
			}
			beats, err := heartbeats.Read(t.Term.Context(), top.ID, top.Assignment.Slots)
			t.recordStored(top, beats)
			outage := errors.Is(err, pacemaker.ErrUnavailable)
			t.presumeAlive(top, beats, outage, live, time.Now())
			if outage {
				unavailable = err
			} else {
				t.Term.Warn("cannot read the workers' statistics", err, "topology", top.ID)
			}
		}
		if unavailable != nil && time.Since(warned) > time.Minute {
			warned = time.Now()
			t.Term.Warn("cannot read the stock workers' heartbeats; those of live Java supervisors stay where they are", unavailable)
		}
		t.markJavaSupervisorsAlive(live)
		backoff.Sleep(t.Term.Context(), t.PollInterval())
	}
}

// markJavaSupervisorsAlive takes their ZooKeeper nodes for heartbeats, since a supervisor of Storm 1 never calls Nimbus.
func (t *Tracker) markJavaSupervisorsAlive(live []cluster.Supervisor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range live {
		if s.IsJava() {
			t.monitor.NodeHeartbeat(s.ID, time.Now())
		}
	}
}

// resendGrace is how long a worker has to send its heartbeat again to a Pacemaker that has lost it. Storm's client
// gives up ten writes, of a second each, before each attempt to connect.
const resendGrace = time.Minute

// presumeAlive keeps an outage or a restart of Pacemaker from moving every worker. A Java supervisor that is alive
// restarts a dead worker by itself, and gale's supervisors report their workers directly. A worker that hangs gets no
// grace, since its last heartbeat stays in the store.
func (t *Tracker) presumeAlive(top *topologies.Topology, beats []*storm.ClusterWorkerHeartbeat, outage bool, live []cluster.Supervisor, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, beat := range beats {
		worker := liveness.WorkerOf(top.ID, top.Assignment.Slots[i])
		m := t.byWorker[worker]
		if m == nil {
			continue
		}
		if outage || beat != nil {
			m.graceEnds = now.Add(resendGrace)
		}
		if beat == nil && now.Before(m.graceEnds) && slices.ContainsFunc(live, func(s cluster.Supervisor) bool { return s.ID == worker.Node && s.IsJava() }) {
			t.monitor.Heartbeat(worker, now)
		}
	}
}

func (t *Tracker) recordStored(top *topologies.Topology, beats []*storm.ClusterWorkerHeartbeat) {
	for i, beat := range beats {
		slot := top.Assignment.Slots[i]
		if beat == nil || slices.ContainsFunc(slot.Executors, func(e model.Executor) bool {
			_, runs := beat.ExecutorStats[storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last}]
			return !runs && len(beat.ExecutorStats) > 0
		}) {
			continue // There is no heartbeat, or it is from an earlier worker in this slot.
		}
		latest, worker := stats.FromStorm(*beat, top.Record.Tasks), liveness.WorkerOf(top.ID, slot)
		t.mu.Lock()
		if m := t.byWorker[worker]; m != nil && m.storedSecs != beat.TimeSecs && int64(beat.TimeSecs) >= top.Assignment.StartSecs[i] {
			m.storedSecs = beat.TimeSecs
			t.recordHeartbeat(worker, &latest, time.Now())
		}
		t.mu.Unlock()
	}
}
