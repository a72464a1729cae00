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

// The kinds of built-in alert, beside the kinds of problem in package condition.
const (
	NoNimbus     = "no-nimbus"
	NoSupervisor = "no-supervisor"
	NoData       = "no-data"
)

const (
	// clusterFireDelay lets a quick failover pass, and nimbusCalm keeps a Nimbus that limps to one alert.
	clusterFireDelay, clusterResolveDelay = 15 * time.Second, 5 * time.Second
	// noDataFireDelay lets a topology be resubmitted, and Storm's own workers send their first counts.
	noDataFireDelay = 5 * time.Minute
	// resolveDelay is how long a problem must be gone before its alert is resolved.
	resolveDelay = 15 * time.Second
	// An alert that fires again within flapSpan of its end must then be gone for as long, so a fault that comes and goes is posted twice at most.
	flapPeriod = 5 * time.Minute
	// maxEvidenceWait is above the time in which a new Nimbus finds a stall again.
	maxEvidenceWait = 2 * time.Minute
	// maxTextRunes bounds an alert's text.
	maxTextRunes = 1000
)

// fireDelay returns how long a problem must last before it is an alert. A submit, a rebalance and a failover bring some for a moment.
func fireDelay(kind string, r metrics.TopologyMetrics) time.Duration {
	switch {
	case kind == topologyhealth.Starting:
		// A worker that does not start is silent well before that.
		return 5 * time.Minute
	case kind == topologyhealth.NoMetrics && !r.HasLoad:
		// Storm's own workers report once a minute, and a new Nimbus needs two reports.
		return 3 * time.Minute
	case kind == topologyhealth.NoMetrics:
		return 30 * time.Second
	case kind == topologyhealth.NoSlot, kind == topologyhealth.TooFewSlots, kind == topologyhealth.MissingCode:
		return 10 * time.Second
	}
	return 3 * time.Second
}

// needsMetrics reports whether only the workers' figures can show that a kind of problem is over.
func needsMetrics(kind string) bool {
	return !slices.Contains([]string{topologyhealth.NoSlot, topologyhealth.TooFewSlots, topologyhealth.MissingCode, topologyhealth.Starting, topologyhealth.NoMetrics}, kind)
}

// Topology is a reading, with those who may see its texts.
type Topology struct {
	metrics.TopologyMetrics
	Readers auth.TopologyACL
}

// BuiltinEvaluator follows the alerts that need no rule. Each method returns those that have started to fire, have risen
// to a higher level, or are resolved. It knows topologies by name, so an alert outlasts a resubmit that does not cure it.
type BuiltinEvaluator struct {
	// Muted lists kinds.
	Muted []string

	tracked           map[alertKey]*trackedAlert
	nimbusEvaluatedAt time.Time
	// resolvedAt has the recent ends of alerts.
	resolvedAt map[alertKey]time.Time
}

type trackedAlert struct {
	// Alert has no state until it has held for long enough.
	Alert
	// clearSince is zero while the cause is seen, or cannot be told.
	clearSince time.Time
}

// Restore takes an alert that fired when the last process ended.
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

// raise notes that the cause of an alert is seen. Its level never falls, so that it does not flap between two.
func (b *BuiltinEvaluator) raise(a Alert, delay time.Duration, now time.Time) []Alert {
	a.Rule, a.Since, a.Time, a.Text = conf.BuiltinAlertPrefix+a.Kind, now, now, fmt.Sprintf("%.*s", maxTextRunes, a.Text)
	t := b.track(a)
	was := t.Alert
	t.clearSince, a.Since = time.Time{}, was.Since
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

// clear notes that the cause of an alert is not seen, and resolves it once that has been so for wait.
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
	t.State, t.Time, t.Text = Resolved, now, fmt.Sprintf("%s is resolved: %s", t.Kind, why)
	return []Alert{t.Alert}
}

// EvaluateNimbus takes the reason why the figures are old, or nil.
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

// EvaluateSupervisors takes the number that run, and that of the topologies. A cluster that is still empty needs none.
func (b *BuiltinEvaluator) EvaluateSupervisors(supervisors, topologies int, now time.Time) []Alert {
	if supervisors == 0 && topologies > 0 && !b.isMuted(NoSupervisor) {
		return b.raise(Alert{Kind: NoSupervisor, Level: gale.Critical, Text: "no supervisor runs, so no worker can start, and none is watched"}, clusterFireDelay, now)
	}
	if t := b.tracked[alertKey{conf.BuiltinAlertPrefix + NoSupervisor, ""}]; t != nil {
		return b.clear(t, "a supervisor runs, or no topology needs one", clusterResolveDelay, now)
	}
	return nil
}

// pauseTimers keeps a time in which nothing was known of the topologies from counting towards their waits.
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

// EvaluateTopologies takes all topologies of one poll.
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

// clearProblem waits for progress, since a new worker or a new Nimbus at first shows none of the old problems.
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
		// The condition leaves out a warning that a critical problem explains, and that is no cure.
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

// EvaluateRuleData raises an alert for the rules that watch nothing at all. One for every topology may lack data for some.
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
