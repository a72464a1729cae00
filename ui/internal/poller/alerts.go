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

// Alerts has the alerts that fire, and the status of each rule. It must not be changed.
type Alerts struct {
	Firing []alert.Alert
	Rules  []alert.RuleStatus
}

// Alerts returns the result of the last evaluation.
func (m *Poller) Alerts() Alerts { return *m.alerts.latest.Load() }

// storedAlerts is the content of alertsFile. The firing and the undelivered alerts are in one file, so that after a
// restart every alert that is known to fire has been posted or is still queued.
type storedAlerts struct {
	Firing  []historystore.Entry
	Waiting []alert.Alert
}

// An alerter evaluates the alerts for each new state, and passes the changes to the webhook and the journal. Other
// goroutines may use only latest and webhook; the other fields belong to run.
type alerter struct {
	latest  atomic.Pointer[Alerts]
	webhook *alert.Webhook
	dir     *historystore.Dir
	journal *historystore.Journal
	events  eventFilter

	builtin alert.BuiltinEvaluator
	polled  time.Time

	rules alert.RuleEvaluator
	// The rules have their own meters, so that their rates are taken over interval and not between two polls.
	interval time.Duration
	meters   map[string]*metrics.Meter
	measured time.Time

	unsaved      bool
	savedWaiting int
}

func newAlerter(cfg conf.Config, dir *historystore.Dir, journal *historystore.Journal, log *slog.Logger) *alerter {
	a := &alerter{
		webhook: alert.NewWebhook(conf.AlertWebhook.Get(cfg), log), dir: dir, journal: journal, events: newEventFilter(journal.Entries()),
		builtin: alert.BuiltinEvaluator{Muted: conf.AlertsMuted.Get(cfg)},
		rules:   alert.RuleEvaluator{Rules: conf.AlertRules.Get(cfg)}, interval: conf.AlertIntervalSecs.Duration(cfg),
	}
	stored := historystore.Load[storedAlerts](dir, alertsFile)
	for _, e := range stored.Firing {
		switch {
		case e.Alert == nil:
		case e.Alert.Kind == "":
			a.rules.Restore(*e.Alert)
		default:
			e.Alert.Readers = e.Readers
			a.builtin.Restore(*e.Alert)
		}
	}
	for _, waiting := range stored.Waiting {
		a.webhook.Queue(waiting)
	}
	a.savedWaiting = len(stored.Waiting)
	a.publish()
	return a
}

func (a *alerter) run(ctx context.Context, state func() State) {
	var posting sync.WaitGroup
	posting.Go(func() { a.webhook.Run(ctx) })
	for backoff.Sleep(ctx, alertTick) {
		a.evaluate(state(), time.Now())
	}
	posting.Wait()
	a.save()
}

func (a *alerter) evaluate(s State, now time.Time) {
	changes := a.builtin.EvaluateNimbus(s.Err, now)
	var entries []historystore.Entry
	if s.Err == nil && !s.Time.Equal(a.polled) {
		a.polled = s.Time
		entries = a.events.takeNew(s)
		var all []alert.Topology
		for _, t := range s.Topologies {
			all = append(all, alert.Topology{TopologyMetrics: t.TopologyMetrics, Readers: t.Readers})
		}
		changes = slices.Concat(changes, a.builtin.EvaluateSupervisors(len(s.Cluster.Supervisors), len(all), now), a.builtin.EvaluateTopologies(all, now), a.evaluateRules(s, now))
	}
	for _, change := range changes {
		a.webhook.Send(change)
	}
	a.publish()
	a.unsaved = a.unsaved || len(changes) > 0
	a.save()
	a.journal.Add(now, append(entries, entriesOf(changes)...)...)
}

func (a *alerter) evaluateRules(s State, now time.Time) []alert.Alert {
	if now.Sub(a.measured) < a.interval {
		return nil
	}
	// The first rates are averages since each worker's start. They must not resolve an alert that was restored from
	// disk.
	skip := a.measured.IsZero() && len(a.rules.Firing()) > 0
	var readings []metrics.TopologyMetrics
	meters := map[string]*metrics.Meter{}
	for i, snapshot := range s.snapshots {
		meters[snapshot.ID] = cmp.Or(a.meters[snapshot.ID], new(metrics.Meter))
		r := meters[snapshot.ID].Measure(snapshot, now)
		// With Storm's Nimbus, a meter works out the condition itself, and must see every poll for that. These meters do
		// not, so the poller's condition is used.
		r.Condition = s.Topologies[i].Condition
		readings = append(readings, r)
	}
	a.meters, a.measured = meters, now
	if skip {
		return nil
	}
	changes := a.rules.Evaluate(readings, now)
	return append(changes, a.builtin.EvaluateRuleData(a.rules.Statuses(), now)...)
}

func (a *alerter) publish() {
	a.latest.Store(&Alerts{alert.Sort(append(a.rules.Firing(), a.builtin.Firing()...)), a.rules.Statuses()})
}

func (a *alerter) save() {
	waiting := a.webhook.Waiting()
	if a.unsaved || len(waiting) != a.savedWaiting {
		a.unsaved = !a.dir.Save(alertsFile, storedAlerts{entriesOf(a.latest.Load().Firing), waiting})
		a.savedWaiting = len(waiting)
	}
}

func entriesOf(alerts []alert.Alert) (entries []historystore.Entry) {
	for _, a := range alerts {
		entries = append(entries, historystore.Entry{Time: a.Time, Topology: a.Topology, Readers: a.Readers, Alert: &a})
	}
	return entries
}
