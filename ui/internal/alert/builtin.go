package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// The kinds of built-in alert, beside the kinds of problem in package topologyhealth.
const (
	NoNimbus     = "no-nimbus"
	NoSupervisor = "no-supervisor"
	NoData       = "no-data"
)

const (
	// clusterFireDelay lets a quick failover pass without an alert. clusterResolveDelay keeps a Nimbus that answers only
	// now and then to a single alert.
	clusterFireDelay, clusterResolveDelay = 15 * time.Second, 5 * time.Second
	// noDataFireDelay leaves time for a resubmit, and for stock workers to send their first counters.
	noDataFireDelay = 5 * time.Minute
	// resolveDelay is how long a problem must be gone before its alert is resolved.
	resolveDelay = 15 * time.Second
	// If an alert fires again within flapPeriod of being resolved, its problem must then be gone for flapPeriod. So a
	// problem that comes and goes fires at most twice.
	flapPeriod = 5 * time.Minute
	// maxEvidenceWait is longer than a new Nimbus takes to detect a stall again.
	maxEvidenceWait = 2 * time.Minute
	// maxTextRunes bounds an alert's text.
	maxTextRunes = 1000
)

// fireDelay returns how long a problem must last before its alert fires. A submit, a rebalance and a failover each
// cause brief problems, which must raise no alert.
func fireDelay(kind string, r metrics.TopologyMetrics) time.Duration {
	switch {
	case kind == topologyhealth.Starting:
		// A worker that fails to start is reported as silent long before this.
		return 5 * time.Minute
	case kind == topologyhealth.NoMetrics && !r.HasLoad:
		// Stock workers report once a minute, and a new Nimbus needs two reports.
		return 3 * time.Minute
	case kind == topologyhealth.NoMetrics:
		return 30 * time.Second
	case kind == topologyhealth.NoSlot, kind == topologyhealth.TooFewSlots, kind == topologyhealth.MissingCode:
		return 10 * time.Second
	}
	return 3 * time.Second
}

// needsMetrics reports whether only the workers' metrics can show that a kind of problem is over.
func needsMetrics(kind string) bool {
	return !slices.Contains([]string{topologyhealth.NoSlot, topologyhealth.TooFewSlots, topologyhealth.MissingCode, topologyhealth.Starting, topologyhealth.NoMetrics}, kind)
}

// Topology is a topology's metrics, with the users who may see the texts of its problems.
type Topology struct {
	metrics.TopologyMetrics
	Readers auth.TopologyACL
}

// BuiltinEvaluator tracks the alerts that need no rule. Each of its Evaluate methods returns the alerts that have
// started to fire, have risen to a higher level, or are resolved.
//
// An alert is pending from when its cause is first seen, and fires once the cause has lasted for a delay. A pending
// alert is forgotten as soon as its cause is gone. A firing one is resolved only when the cause has been gone for
// another delay. Time in which Nimbus is unreachable counts towards neither delay.
type BuiltinEvaluator struct {
	// Muted lists the kinds of alert that never fire.
	Muted []string

	tracked           map[alertKey]*trackedAlert
	nimbusEvaluatedAt time.Time
	// resolvedAt says when alerts were last resolved, to detect flapping.
	resolvedAt map[alertKey]time.Time
}

type trackedAlert struct {
	// Alert.State is empty while the alert is pending.
	Alert
	// clearSince is when the cause was first seen to be gone. It is zero while the cause lasts.
	clearSince time.Time
}

// Restore adds an alert that was firing when the UI last stopped.
func (b *BuiltinEvaluator) Restore(a Alert) { b.track(a) }

func (b *BuiltinEvaluator) track(a Alert) *trackedAlert {
	key := alertKey{a.Rule, a.Topology}
	if b.tracked == nil {
		b.tracked, b.resolvedAt = map[alertKey]*trackedAlert{}, map[alertKey]time.Time{}
	}
	if b.tracked[key] == nil {
		b.tracked[key] = &trackedAlert{Alert: a}
	}
	return b.tracked[key]
}

// Firing returns the alerts that fire.
func (b *BuiltinEvaluator) Firing() (firing []Alert) {
	for _, t := range b.tracked {
		if t.State == Firing {
			firing = append(firing, t.Alert)
		}
	}
	return Sort(firing)
}

func (b *BuiltinEvaluator) isMuted(kind string) bool {
	return slices.Contains(b.Muted, kind) || slices.Contains(b.Muted, conf.AllAlerts)
}

// raise records that the cause of an alert is seen, and fires the alert once that has been so for delay. The level of
// a firing alert never falls, so that it cannot flap between two levels.
func (b *BuiltinEvaluator) raise(a Alert, delay time.Duration, now time.Time) []Alert {
	a.Rule = conf.BuiltinAlertPrefix + a.Kind
	a.Since, a.Time = now, now
	a.Text = fmt.Sprintf("%.*s", maxTextRunes, a.Text)
	t := b.track(a)
	was := t.Alert
	t.clearSince = time.Time{}
	a.Since = was.Since
	if was.State == Firing && a.Level.Severity() < was.Level.Severity() {
		return nil
	}
	if was.State == Firing || now.Sub(a.Since) >= delay {
		a.State = Firing
	}
	t.Alert = a
	if a.State == Firing && (was.State != Firing || a.Level != was.Level) {
		return []Alert{a}
	}
	return nil
}

// clear records that the cause of an alert is not seen, and resolves the alert once that has been so for wait.
func (b *BuiltinEvaluator) clear(t *trackedAlert, why string, wait time.Duration, now time.Time) []Alert {
	if t.clearSince.IsZero() {
		t.clearSince = now
	}
	if b.isMuted(t.Kind) {
		why, wait = "the kind is muted", 0
	}
	if t.State == Firing && now.Sub(t.clearSince) < wait {
		return nil
	}
	delete(b.tracked, alertKey{t.Rule, t.Topology})
	if t.State != Firing {
		return nil
	}
	t.State, t.Time = Resolved, now
	t.Text = fmt.Sprintf("%s is resolved: %s", t.Kind, why)
	return []Alert{t.Alert}
}

// EvaluateNimbus raises or clears the alert that Nimbus is unreachable. away is the reason why the metrics are stale,
// or nil if they are current.
func (b *BuiltinEvaluator) EvaluateNimbus(away error, now time.Time) []Alert {
	if away != nil && !b.nimbusEvaluatedAt.IsZero() {
		b.pauseTimers(now.Sub(b.nimbusEvaluatedAt))
	}
	b.nimbusEvaluatedAt = now
	if away != nil && !b.isMuted(NoNimbus) {
		return b.raise(Alert{Kind: NoNimbus, Level: gale.Critical, Text: fmt.Sprint("Nimbus is away or stalled, so no topology is watched: ", away)}, clusterFireDelay, now)
	}
	if t := b.tracked[alertKey{conf.BuiltinAlertPrefix + NoNimbus, ""}]; t != nil {
		return b.clear(t, "Nimbus answers again", clusterResolveDelay, now)
	}
	return nil
}

// EvaluateSupervisors raises or clears the alert that no supervisor runs. A cluster without topologies needs none.
func (b *BuiltinEvaluator) EvaluateSupervisors(supervisors, topologies int, now time.Time) []Alert {
	if supervisors == 0 && topologies > 0 && !b.isMuted(NoSupervisor) {
		return b.raise(Alert{Kind: NoSupervisor, Level: gale.Critical, Text: "no supervisor runs, so no worker can start, and none is watched"}, clusterFireDelay, now)
	}
	if t := b.tracked[alertKey{conf.BuiltinAlertPrefix + NoSupervisor, ""}]; t != nil {
		return b.clear(t, "a supervisor runs, or no topology needs one", clusterResolveDelay, now)
	}
	return nil
}

// pauseTimers extends the delays that are running by a time in which nothing was known about the topologies.
func (b *BuiltinEvaluator) pauseTimers(by time.Duration) {
	for _, t := range b.tracked {
		switch {
		case t.Kind == NoNimbus:
		case t.State != Firing:
			t.Since = t.Since.Add(by)
		case !t.clearSince.IsZero():
			t.clearSince = t.clearSince.Add(by)
		}
	}
}

// EvaluateTopologies raises an alert for each kind of problem of each topology, and clears the others. all must be
// every topology of one poll. A topology that is being rebalanced gets no new alerts.
func (b *BuiltinEvaluator) EvaluateTopologies(all []Topology, now time.Time) (changes []Alert) {
	running, seen := map[string]Topology{}, map[alertKey]bool{}
	for _, top := range all {
		if top.Status == storm.Killed.String() {
			continue
		}
		running[top.Name] = top
		// The worst problem of each kind comes first.
		for _, p := range top.Condition.Problems {
			key := alertKey{conf.BuiltinAlertPrefix + p.Kind, top.Name}
			if seen[key] || b.isMuted(p.Kind) || top.Status == storm.Rebalancing.String() && b.tracked[key] == nil {
				continue
			}
			seen[key] = true
			changes = append(changes, b.raise(Alert{
				Kind: p.Kind, Level: p.Level, Topology: top.Name, Component: p.Component, Readers: top.Readers,
				Text: fmt.Sprintf("%s is %s (%s): %s", top.Name, p.Level, p.Kind, p.Text),
			}, fireDelay(p.Kind, top.TopologyMetrics), now)...)
		}
	}
	for key, t := range b.tracked {
		if !seen[key] && t.IsProblem() {
			top, runs := running[t.Topology]
			changes = append(changes, b.clearProblem(t, top.Condition, runs, now)...)
		}
	}
	return Sort(changes)
}

// clearProblem clears the alert of a problem that is no longer reported. It waits longer while the topology has shown
// no progress, because a new worker or a new Nimbus at first reports none of the old problems.
func (b *BuiltinEvaluator) clearProblem(t *trackedAlert, c gale.Condition, runs bool, now time.Time) []Alert {
	if !runs {
		return b.clear(t, t.Topology+" is gone", 0, now)
	}
	wait := resolveDelay
	if ended, before := b.resolvedAt[alertKey{t.Rule, t.Topology}]; before && t.Since.Sub(ended) < flapPeriod {
		wait = flapPeriod
	}
	if needsMetrics(t.Kind) {
		wait += min(time.Duration(c.EvidenceAgeMillis)*time.Millisecond, maxEvidenceWait)
		// Without metrics nothing shows that the problem is over. Nor is a warning over just because the condition omits it
		// in favour of a critical problem that explains it.
		if c.Activity == gale.Unreported || c.Level == gale.Critical && t.Level != gale.Critical {
			t.clearSince = now
		}
	}
	changes := b.clear(t, t.Topology+" no longer has that problem", wait, now)
	if len(changes) > 0 {
		maps.DeleteFunc(b.resolvedAt, func(key alertKey, at time.Time) bool { return now.Sub(at) > flapPeriod && b.tracked[key] == nil })
		b.resolvedAt[alertKey{t.Rule, t.Topology}] = now
	}
	return changes
}

// EvaluateRuleData raises an alert for each rule that has data for no topology at all, as after a typing error. A
// rule for all topologies may lack data for some of them.
func (b *BuiltinEvaluator) EvaluateRuleData(rules []RuleStatus, now time.Time) (changes []Alert) {
	texts := map[string][]string{}
	for _, r := range rules {
		if r.Watches == 0 && len(r.NoData) > 0 && !b.isMuted(NoData) {
			texts[r.Topology] = append(texts[r.Topology], fmt.Sprintf("the rule %s has no data: %s", r.Name, r.NoData[0].Reason))
		}
	}
	for topology, lines := range texts {
		changes = append(changes, b.raise(Alert{Kind: NoData, Level: gale.Unknown, Topology: topology, Text: strings.Join(lines, "; ")}, noDataFireDelay, now)...)
	}
	for _, t := range b.tracked {
		if t.Kind == NoData && texts[t.Topology] == nil {
			changes = append(changes, b.clear(t, "no rule for "+cmp.Or(t.Topology, "all topologies")+" lacks data", 0, now)...)
		}
	}
	return Sort(changes)
}
