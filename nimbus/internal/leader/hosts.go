package leader

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/liveness"
)

// hostStanding is what keeps workers off hosts. It is guarded by mu.
type hostStanding struct {
	// drained is replaced, never changed.
	drained   map[string]bool
	blacklist liveness.Blacklist
	// present holds the host of each supervisor of the last round.
	present map[string]string
	// machines holds what each supervisor has said of its host.
	machines map[string]machine
}

type machine struct {
	cores       int32
	aheadMillis int64
	heard       time.Time
}

func (t *Term) noteMachine(args gale.AwaitWorkArgs) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); args.ClockMillis != 0 {
		t.hosts.machines[args.Node] = machine{args.Cores, args.ClockMillis - now.UnixMilli(), now}
	}
}

func (t *Term) loadHosts() (err error) {
	if _, known := conf.SchedulerOf(t.Policy.Conf); !known {
		t.Log.Warn("gale runs no Java scheduler, and schedules evenly", conf.StormScheduler.Name, conf.StormScheduler.Get(t.Policy.Conf))
	}
	t.hosts.blacklist = liveness.Blacklist{
		Tolerance: conf.BlacklistToleranceCount.Get(t.Policy.Conf),
		Period:    conf.BlacklistToleranceTimeSecs.Duration(t.Policy.Conf),
		Duration:  conf.BlacklistResumeTimeSecs.Duration(t.Policy.Conf),
	}
	t.hosts.machines = map[string]machine{}
	t.hosts.drained, err = t.State.Supervisors.Drained(t.ctx)
	return err
}

// noteDepartures counts each supervisor that has left as a failure of its host. It needs mu.
func (t *Term) noteDepartures(now time.Time) {
	maps.DeleteFunc(t.hosts.machines, func(_ string, m machine) bool { return now.Sub(m.heard) > 2*maxWorkWait })
	gone := t.hosts.present
	t.hosts.present = make(map[string]string, len(t.supervisors))
	before := len(gone)
	for _, s := range t.supervisors {
		t.hosts.present[s.ID] = s.Host
		delete(gone, s.ID)
	}
	if len(gone) > 1 && 2*len(gone) > before {
		return // the fault is more likely ZooKeeper's
	}
	for _, host := range gone {
		t.blame(host, now, "its supervisor keeps leaving")
	}
}

// noteExit counts a slot that cannot be used as a failure of its host. It needs mu.
func (t *Term) noteExit(exit gale.ExitArgs) {
	if host := t.hosts.present[exit.Node]; host != "" && exit.Move && conf.BlacklistBadSlots.Get(t.Policy.Conf) {
		t.blame(host, exit.Worker, "its slots keep failing")
	}
}

func (t *Term) blame(host string, incident any, reason string) {
	if t.hosts.blacklist.RecordFailure(host, incident, time.Now()) {
		t.Log.Warn("host blacklisted", "host", host, "reason", reason, "for", t.hosts.blacklist.Duration)
	}
}

// Blacklisted returns the hosts that get new workers only as a last resort.
func (t *Term) Blacklisted() map[string]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hosts.blacklist.Hosts(time.Now())
}

// Drain answers [gale.Drain].
func (t *Term) Drain(args gale.DrainArgs) (gale.Host, error) {
	err := t.change(func() error {
		if _, known := t.hostsByName()[args.Host]; !known {
			return fmt.Errorf("the cluster has no host %.300q; gale hosts lists the names", args.Host)
		}
		if err := t.wrote(t.State.Supervisors.SetDrained(t.ctx, args.Host, !args.Undo)); err != nil {
			return err
		}
		t.Log.Info("drain set", "host", args.Host, "drained", !args.Undo)
		t.setDrained(args)
		t.reconcile()
		if t.Ended() {
			return errTermEnded
		}
		return nil
	})
	host := t.hostsByName()[args.Host]
	host.Name = args.Host
	return host, err
}

func (t *Term) setDrained(args gale.DrainArgs) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hosts.drained = maps.Clone(t.hosts.drained)
	t.hosts.drained[args.Host] = true
	if args.Undo {
		delete(t.hosts.drained, args.Host)
		t.hosts.blacklist.Clear(args.Host)
	}
}

// Hosts answers [gale.GetHosts].
func (t *Term) Hosts() (hosts []gale.Host) {
	byName := t.hostsByName()
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		hosts = append(hosts, byName[name])
	}
	return hosts
}

func (t *Term) hostsByName() map[string]gale.Host {
	hosts := map[string]gale.Host{}
	update := func(name string, change func(*gale.Host)) {
		host := hosts[name]
		host.Name = name
		change(&host)
		hosts[name] = host
	}
	for _, top := range t.all() {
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
			m := t.hosts.machines[s.ID]
			h.Slots, h.Cores, h.ClockAheadMillis = h.Slots+int32(len(s.Ports)), m.cores, m.aheadMillis
		})
	}
	for name := range t.hosts.drained {
		update(name, func(h *gale.Host) { h.Drained = true })
	}
	for name := range t.hosts.blacklist.Hosts(time.Now()) {
		update(name, func(h *gale.Host) { h.Blacklisted = true })
	}
	return hosts
}
