// Package workers keeps the heartbeats and the latest metrics of every assigned worker, and says which workers are
// dead. None of this is stored, so a new leader starts from nothing.
//
// Start at [Tracker]. heartbeats.go has the ways in which heartbeats arrive, and stock.go reads those that stock
// workers write to ZooKeeper. The rules for declaring a worker dead are in the package liveness.
package workers

import (
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/nimbus/internal/scheduler"
)

// MassSilenceNotice is the scheduling status of every topology while most supervisors are silent.
const MassSilenceNotice = "most supervisors are silent, so no executors are moved; a rebalance moves them all the same"

// Metrics are what is known of one worker's process. A copy is a snapshot.
type Metrics struct {
	stats.Series
	// HeardSecs is the time of the last heartbeat, from whatever source.
	HeardSecs int32
	// StatsAt is when Latest last changed. AliveAt is that time, or that of a later heartbeat from the worker itself.
	StatsAt, AliveAt time.Time
	// Exit says how the previous process in this slot failed, if one did.
	Exit     string
	ExitedAt time.Time
	// RelayState belongs to whoever calls [Tracker.Relay], and is dropped with the process. Use it only within that call.
	RelayState any

	address string
	// measured holds the metrics that a Java supervisor has taken of the worker.
	measured map[string]float64
	// beatSecs and storedSecs are the times, by the worker's clock, of its last heartbeat that a Java supervisor
	// has relayed, and of its last heartbeat in ZooKeeper. They tell a new heartbeat from a repeated one.
	beatSecs, storedSecs thrift.Widened
	// graceEnds is until when a stock worker may have no stored heartbeat at all.
	graceEnds time.Time
	// previous is a stock worker's report before Latest.
	previous *gale.WorkerStats
}

// A Tracker follows the workers of all topologies. It is safe for concurrent use, and its lock is a leaf.
type Tracker struct {
	Term       *term.Term
	Topologies *topologies.Registry
	timeout    time.Duration

	mu       sync.Mutex
	monitor  *liveness.Monitor
	byWorker map[liveness.Worker]*Metrics
	// published holds the snapshot of each topology whose workers are expected.
	published                    map[string]*topologies.Topology
	supervisorCount, placedTasks int
	massSilence                  bool
}

// NewTracker returns a tracker that expects no workers yet. Make it a [topologies.Observer].
func NewTracker(t *term.Term, registry *topologies.Registry, cfg conf.Config) *Tracker {
	timeout := conf.NimbusTaskTimeoutSecs.Duration(cfg)
	return &Tracker{
		Term:       t,
		Topologies: registry,
		timeout:    timeout,
		monitor:    liveness.NewMonitor(timeout, conf.NimbusTaskLaunchSecs.Duration(cfg)),
		byWorker:   map[liveness.Worker]*Metrics{},
		published:  map[string]*topologies.Topology{},
	}
}

// Timeout returns how long a worker may be silent.
func (t *Tracker) Timeout() time.Duration { return t.timeout }

// Address returns the host:port by which events and errors name the worker in a slot.
func Address(slot gale.Slot) string {
	return net.JoinHostPort(slot.Host, strconv.Itoa(int(slot.Port)))
}

// Published implements [topologies.Observer]. A worker that keeps its slot and its epoch keeps its metrics.
func (t *Tracker) Published(top *topologies.Topology) {
	kept := map[liveness.Worker]bool{}
	for _, slot := range top.Assignment.Slots {
		kept[liveness.WorkerOf(top.ID, slot)] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(top.ID, kept)
	now := time.Now()
	for i, slot := range top.Assignment.Slots {
		worker := liveness.WorkerOf(top.ID, slot)
		t.monitor.Expect(worker, time.Unix(top.Assignment.StartSecs[i], 0), now)
		if t.byWorker[worker] == nil {
			t.byWorker[worker] = new(Metrics)
		}
		t.byWorker[worker].address = Address(slot)
	}
	t.published[top.ID] = top
	t.placedTasks += int(top.NumTasks)
}

// Removed implements [topologies.Observer].
func (t *Tracker) Removed(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(id, nil)
}

// forget drops a topology, and those of its workers that are not kept. It must be called with mu held.
func (t *Tracker) forget(id string, kept map[liveness.Worker]bool) {
	old := t.published[id]
	if old == nil {
		return
	}
	delete(t.published, id)
	t.placedTasks -= int(old.NumTasks)
	for _, slot := range old.Assignment.Slots {
		if worker := liveness.WorkerOf(id, slot); !kept[worker] {
			t.monitor.Forget(worker)
			delete(t.byWorker, worker)
		}
	}
}

// SetSupervisors takes the ids of the live supervisors.
func (t *Tracker) SetSupervisors(ids []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.supervisorCount = len(ids)
	t.monitor.SetPresent(ids, time.Now())
}

// Metrics returns a snapshot of the metrics of the worker in a slot. It is zero if that worker is not expected.
func (t *Tracker) Metrics(topologyID string, slot gale.Slot) Metrics {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.byWorker[liveness.WorkerOf(topologyID, slot)]; m != nil {
		return *m
	}
	return Metrics{}
}

// Reports returns the latest report of each of a topology's workers that has metrics.
func (t *Tracker) Reports(ref topologies.Ref) (reports []gale.WorkerReport, _ error) {
	top, err := t.Topologies.Find(ref)
	if err != nil {
		return nil, err
	}
	for _, slot := range top.Assignment.Slots {
		if m := t.Metrics(top.ID, slot); m.Latest != nil || m.measured != nil {
			report := gale.WorkerReport{Worker: liveness.WorkerOf(top.ID, slot).WorkerID, Stats: m.Latest, Measured: m.measured, Previous: m.previous}
			if m.Latest != nil {
				report.AgeMillis = time.Since(m.StatsAt).Milliseconds()
			}
			reports = append(reports, report)
		}
	}
	return reports, nil
}

// RecordExit notes that a worker's process has ended, and starts its metrics afresh. It returns the worker's
// address, and false if the worker is not expected.
func (t *Tracker) RecordExit(args gale.ExitArgs) (address string, expected bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	worker := liveness.Worker{Node: args.Node, WorkerID: args.Worker}
	t.monitor.Exited(worker, args.Move)
	m := t.byWorker[worker]
	if m == nil {
		return "", false
	}
	t.byWorker[worker] = &Metrics{Exit: args.Reason, ExitedAt: time.Now(), address: m.address}
	return m.address, true
}

// MarkDead sets Dead in each of the scheduler's topologies. It also updates [Tracker.MassSilence].
func (t *Tracker) MarkDead(all []scheduler.Topology, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if silent := t.monitor.DetectMassSilence(now); silent != t.massSilence {
		t.massSilence = silent
		if silent {
			t.Term.Log.Error(MassSilenceNotice)
		} else {
			t.Term.Log.Info("most of the cluster is heard again")
		}
	}
	for i := range all {
		top := &all[i]
		top.Dead = make([]bool, len(top.Assignment.Slots))
		for j, slot := range top.Assignment.Slots {
			top.Dead[j] = t.monitor.Dead(liveness.WorkerOf(top.ID, slot), now)
		}
	}
}

// MassSilence reports whether most supervisors were silent in the last round of scheduling.
func (t *Tracker) MassSilence() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.massSilence
}
