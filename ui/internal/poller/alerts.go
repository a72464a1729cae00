package poller

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/ui/internal/alert"
	"github.com/gale/gale/ui/internal/historystore"
)

const (
	alertsFile = "alerts.json"
	alertTick  = 250 * time.Millisecond
)

// Alerts is what fires, and what the rules watch. Nothing in it is ever changed.
type Alerts struct {
	Firing []alert.Alert
	Rules  []alert.RuleStatus
}

// Alerts returns the latest.
func (m *Monitor) Alerts() Alerts { return *m.alerts.latest.Load() }

// keptAlerts is one file, so that an alert is never known to fire unless it was posted or waits to be.
type keptAlerts struct {
	Firing  []historystore.Entry
	Waiting []alert.Alert
}

// An alerter weighs each new state, and passes the changes on. But for latest, its fields belong to run.
type alerter struct {
	latest  atomic.Pointer[Alerts]
	webhook *alert.Webhook
	folder  *historystore.Folder
	journal *historystore.Journal
	events  eventFilter

	builtin alert.Builtin
	polled  time.Time

	judge alert.Judge
	// The rules have meters of their own, which take rates over interval.
	interval time.Duration
	meters   map[string]*metrics.Meter
	measured time.Time

	unsaved      bool
	savedWaiting int
}

func newAlerter(cfg conf.Config, folder *historystore.Folder, journal *historystore.Journal, log *slog.Logger) *alerter {
	a := &alerter{
		webhook: alert.NewWebhook(conf.AlertWebhook.Get(cfg), log), folder: folder, journal: journal, events: newEventFilter(journal.Entries()),
		builtin: alert.Builtin{Muted: conf.AlertsMuted.Get(cfg)},
		judge:   alert.Judge{Rules: conf.AlertRules.Get(cfg)}, interval: conf.AlertIntervalSecs.Duration(cfg),
	}
	kept := historystore.Load[keptAlerts](folder, alertsFile)
	for _, e := range kept.Firing {
		switch {
		case e.Alert == nil:
		case e.Alert.Kind == "":
			a.judge.Restore(*e.Alert)
		default:
			e.Alert.Readers = e.Readers
			a.builtin.Restore(*e.Alert)
		}
	}
	for _, waiting := range kept.Waiting {
		a.webhook.Queue(waiting)
	}
	a.savedWaiting = len(kept.Waiting)
	a.publish()
	return a
}

func (a *alerter) run(ctx context.Context, state func() State) {
	var posting sync.WaitGroup
	posting.Go(func() { a.webhook.Run(ctx) })
	for backoff.Sleep(ctx, alertTick) {
		a.weigh(state(), time.Now())
	}
	posting.Wait()
	a.save()
}

func (a *alerter) weigh(s State, now time.Time) {
	changes := a.builtin.WeighNimbus(s.Err, now)
	var entries []historystore.Entry
	if s.Err == nil && !s.Time.Equal(a.polled) {
		a.polled, entries = s.Time, a.events.fresh(s)
		var all []alert.Topology
		for _, t := range s.Topologies {
			all = append(all, alert.Topology{TopologyMetrics: t.TopologyMetrics, Readers: t.Readers})
		}
		changes = slices.Concat(changes, a.builtin.WeighSupervisors(len(s.Cluster.Supervisors), len(all), now), a.builtin.WeighTopologies(all, now), a.weighRules(s, now))
	}
	for _, change := range changes {
		a.webhook.Send(change)
	}
	a.publish()
	a.unsaved = a.unsaved || len(changes) > 0
	a.save()
	a.journal.Add(now, append(entries, entriesOf(changes)...)...)
}

func (a *alerter) weighRules(s State, now time.Time) []alert.Alert {
	if now.Sub(a.measured) < a.interval {
		return nil
	}
	// The first rates are those since each worker started, which must not resolve an alert of the last process.
	skip := a.measured.IsZero() && len(a.judge.Firing()) > 0
	var readings []metrics.TopologyMetrics
	meters := map[string]*metrics.Meter{}
	for i, snapshot := range s.snapshots {
		meters[snapshot.ID] = cmp.Or(a.meters[snapshot.ID], new(metrics.Meter))
		r := meters[snapshot.ID].Measure(snapshot, now)
		// Beside Storm's Nimbus a meter judges the condition itself, and needs each poll for that.
		r.Condition = s.Topologies[i].Condition
		readings = append(readings, r)
	}
	a.meters, a.measured = meters, now
	if skip {
		return nil
	}
	changes := a.judge.Weigh(readings, now)
	return append(changes, a.builtin.WeighRules(a.judge.Statuses(), now)...)
}

func (a *alerter) publish() {
	a.latest.Store(&Alerts{alert.Sort(append(a.judge.Firing(), a.builtin.Firing()...)), a.judge.Statuses()})
}

func (a *alerter) save() {
	waiting := a.webhook.Waiting()
	if a.unsaved || len(waiting) != a.savedWaiting {
		a.unsaved = !a.folder.Save(alertsFile, keptAlerts{entriesOf(a.latest.Load().Firing), waiting})
		a.savedWaiting = len(waiting)
	}
}

func entriesOf(alerts []alert.Alert) (entries []historystore.Entry) {
	for _, a := range alerts {
		entries = append(entries, historystore.Entry{Time: a.Time, Topology: a.Topology, Readers: a.Readers, Alert: &a})
	}
	return entries
}
