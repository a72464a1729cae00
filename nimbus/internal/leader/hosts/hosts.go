// Package hosts keeps the list of live supervisors, and the hosts that are drained or blacklisted. Start at [Tracker].
package hosts

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/nimbus/internal/scheduler"
)

// MaxPollWait is the longest time for which a supervisor's long poll for work stays open.
const MaxPollWait = time.Minute

// A Tracker follows the cluster's hosts. Call [Tracker.LoadDrained] and [Tracker.ReadSupervisors] first.
// It is then safe for concurrent use, and its lock is a leaf.
type Tracker struct {
	Term       *term.Term
	Config     conf.Config
	Store      *cluster.SupervisorStore
	Topologies *topologies.Registry
	// OnSupervisors is called with the sorted ids after each reading of the supervisors.
	OnSupervisors func(ids []string)
	// Reconcile runs a round of scheduling. It is called with the write lock held.
	Reconcile func()

	mu sync.Mutex
	// supervisors and drained are replaced, never changed.
	supervisors []cluster.Supervisor
	drained     map[string]bool
	blacklist   liveness.Blacklist
	// present holds the host of each supervisor that was live in the last round of scheduling.
	present map[string]string
	// machines holds, by supervisor, what it has reported about its host.
	machines map[string]machine
}

type machine struct {
	cores       int32
	aheadMillis int64
	heard       time.Time
}

// LoadDrained reads the drained hosts from the store, and starts with an empty blacklist.
func (t *Tracker) LoadDrained() (err error) {
	t.blacklist = liveness.Blacklist{
		Tolerance: conf.BlacklistToleranceCount.Get(t.Config),
		Period:    conf.BlacklistToleranceTimeSecs.Duration(t.Config),
		Duration:  conf.BlacklistResumeTimeSecs.Duration(t.Config),
	}
	t.machines = map[string]machine{}
	t.drained, err = t.Store.Drained(t.Term.Context())
	return err
}

// RecordMachine notes the number of cores and the clock skew that come with a supervisor's poll for work.
func (t *Tracker) RecordMachine(args gale.AwaitWorkArgs) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); args.ClockMillis != 0 {
		t.machines[args.Node] = machine{args.Cores, args.ClockMillis - now.UnixMilli(), now}
	}
}

// BeginRound fills in the supervisors and the hosts for a round of scheduling. It first counts each supervisor that
// has left since the last round as a failure of its host.
func (t *Tracker) BeginRound(s *scheduler.Snapshot, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recordDepartures(now)
	s.Supervisors = t.supervisors
	s.Drained = t.drained
	s.Blacklisted = t.blacklist.Hosts(now)
}

// recordDepartures must be called with mu held.
func (t *Tracker) recordDepartures(now time.Time) {
	maps.DeleteFunc(t.machines, func(_ string, m machine) bool { return now.Sub(m.heard) > 2*MaxPollWait })
	gone := t.present
	t.present = make(map[string]string, len(t.supervisors))
	before := len(gone)
	for _, s := range t.supervisors {
		t.present[s.ID] = s.Host
		delete(gone, s.ID)
	}
	if len(gone) > 1 && 2*len(gone) > before {
		return // If most leave at once, ZooKeeper is the likelier cause.
	}
	for _, host := range gone {
		t.recordFailure(host, now, "its supervisor keeps leaving")
	}
}

// RecordExit counts a slot in which no worker can start as a failure of its host.
func (t *Tracker) RecordExit(exit gale.ExitArgs) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if host := t.present[exit.Node]; host != "" && exit.Move && conf.BlacklistBadSlots.Get(t.Config) {
		t.recordFailure(host, exit.Worker, "its slots keep failing")
	}
}

// recordFailure must be called with mu held.
func (t *Tracker) recordFailure(host string, incident any, reason string) {
	if t.blacklist.RecordFailure(host, incident, time.Now()) {
		t.Term.Log.Warn("host blacklisted", "host", host, "reason", reason, "for", t.blacklist.Duration)
	}
}

// Blacklisted returns the hosts that get new workers only as a last resort.
func (t *Tracker) Blacklisted() map[string]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.blacklist.Hosts(time.Now())
}

// Drain answers [gale.Drain]. It returns once the host's workers have been assigned elsewhere, as far as there is room.
func (t *Tracker) Drain(args gale.DrainArgs) (gale.Host, error) {
	err := t.Term.Write(func() error {
		if _, known := t.hostsByName()[args.Host]; !known {
			return fmt.Errorf("the cluster has no host %.300q; gale hosts lists the names", args.Host)
		}
		if err := t.Term.StepDownOnError(t.Store.SetDrained(t.Term.Context(), args.Host, !args.Undo)); err != nil {
			return err
		}
		t.Term.Log.Info("drain set", "host", args.Host, "drained", !args.Undo)
		t.setDrained(args)
		t.Reconcile()
		if t.Term.Ended() {
			return term.ErrEnded
		}
		return nil
	})
	host := t.hostsByName()[args.Host]
	host.Name = args.Host
	return host, err
}

func (t *Tracker) setDrained(args gale.DrainArgs) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drained = maps.Clone(t.drained)
	t.drained[args.Host] = true
	if args.Undo {
		delete(t.drained, args.Host)
		t.blacklist.Clear(args.Host)
	}
}

// All answers [gale.GetHosts].
func (t *Tracker) All() (hosts []gale.Host) {
	byName := t.hostsByName()
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		hosts = append(hosts, byName[name])
	}
	return hosts
}

func (t *Tracker) hostsByName() map[string]gale.Host {
	hosts := map[string]gale.Host{}
	update := func(name string, change func(*gale.Host)) {
		host := hosts[name]
		host.Name = name
		change(&host)
		hosts[name] = host
	}
	for _, top := range t.Topologies.All() {
		for _, slot := range top.Assignment.Slots {
			update(slot.Host, func(h *gale.Host) {
				h.Workers++
				h.Topologies = slices.Compact(append(h.Topologies, top.Base.Name))
			})
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.supervisors {
		update(s.Host, func(h *gale.Host) {
			m := t.machines[s.ID]
			h.Slots, h.Cores, h.ClockAheadMillis = h.Slots+int32(len(s.Ports)), m.cores, m.aheadMillis
		})
	}
	for name := range t.drained {
		update(name, func(h *gale.Host) { h.Drained = true })
	}
	for name := range t.blacklist.Hosts(time.Now()) {
		update(name, func(h *gale.Host) { h.Blacklisted = true })
	}
	return hosts
}
