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
	// nimbusHold lets a quick failover pass, and nimbusCalm keeps a Nimbus that limps to one alert.
	nimbusHold, nimbusCalm = 15 * time.Second, 5 * time.Second
	// noDataHold lets a topology be resubmitted, and Storm's own workers send their first counts.
	noDataHold = 5 * time.Minute
	// calm is how long a problem must be gone before its alert is resolved.
	calm = 15 * time.Second
	// An alert that fires again within flapSpan of its end must then be gone for as long, so a fault that comes and goes is posted twice at most.
	flapSpan = 5 * time.Minute
	// maxEvidenceWait is above the time in which a new Nimbus finds a stall again.
	maxEvidenceWait = 2 * time.Minute
	// maxTextRunes bounds an alert's text.
	maxTextRunes = 1000
)

// hold returns how long a problem must last before it is an alert. A submit, a rebalance and a failover bring some for a moment.
func hold(kind string, r metrics.TopologyMetrics) time.Duration {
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

// needsFigures reports whether only the workers' figures can show that a kind of problem is over.
func needsFigures(kind string) bool {
	return !slices.Contains([]string{topologyhealth.NoSlot, topologyhealth.TooFewSlots, topologyhealth.MissingCode, topologyhealth.Starting, topologyhealth.NoMetrics}, kind)
}

// Topology is a reading, with those who may see its texts.
type Topology struct {
	metrics.TopologyMetrics
	Readers auth.TopologyACL
}

// Builtin follows the alerts that need no rule. Each method returns those that have started to fire, have risen
// to a higher level, or are resolved. It knows topologies by name, so an alert outlasts a resubmit that does not cure it.
type Builtin struct {
	// Muted lists kinds.
	Muted []string

	tracked       map[subject]*tracked
	nimbusWeighed time.Time
	// resolved has the recent ends of alerts.
	resolved map[subject]time.Time
}

type tracked struct {
	// Alert has no state until it has held for long enough.
	Alert
	// goneSince is zero while the cause is seen, or cannot be told.
	goneSince time.Time
}

// Restore takes an alert that fired when the last process ended.
func (b *Builtin) Restore(a Alert) { b.track(a) }

func (b *Builtin) track(a Alert) *tracked {
	key := subject{a.Rule, a.Topology}
	if b.tracked == nil {
		b.tracked, b.resolved = map[subject]*tracked{}, map[subject]time.Time{}
	}
	if b.tracked[key] == nil {
		b.tracked[key] = &tracked{Alert: a}
	}
	return b.tracked[key]
}

// Firing returns the alerts that fire.
func (b *Builtin) Firing() (firing []Alert) {
	for _, t := range b.tracked {
		if t.State == Firing {
			firing = append(firing, t.Alert)
		}
	}
	return Sort(firing)
}

func (b *Builtin) mutes(kind string) bool {
	return slices.Contains(b.Muted, kind) || slices.Contains(b.Muted, conf.AllAlerts)
}

// raise notes that the cause of an alert is seen. Its level never falls, so that it does not flap between two.
func (b *Builtin) raise(a Alert, hold time.Duration, now time.Time) []Alert {
	a.Rule, a.Since, a.Time, a.Text = conf.BuiltinAlertPrefix+a.Kind, now, now, fmt.Sprintf("%.*s", maxTextRunes, a.Text)
	t := b.track(a)
	was := t.Alert
	t.goneSince, a.Since = time.Time{}, was.Since
	if was.State == Firing && a.Level.Severity() < was.Level.Severity() {
		return nil
	}
	if was.State == Firing || now.Sub(a.Since) >= hold {
		a.State = Firing
	}
	t.Alert = a
	if a.State == Firing && (was.State != Firing || a.Level != was.Level) {
		return []Alert{a}
	}
	return nil
}

// clear notes that the cause of an alert is not seen, and resolves it once that has been so for wait.
func (b *Builtin) clear(t *tracked, why string, wait time.Duration, now time.Time) []Alert {
	if t.goneSince.IsZero() {
		t.goneSince = now
	}
	if b.mutes(t.Kind) {
		why, wait = "the kind is muted", 0
	}
	if t.State == Firing && now.Sub(t.goneSince) < wait {
		return nil
	}
	delete(b.tracked, subject{t.Rule, t.Topology})
	if t.State != Firing {
		return nil
	}
	t.State, t.Time, t.Text = Resolved, now, fmt.Sprintf("%s is resolved: %s", t.Kind, why)
	return []Alert{t.Alert}
}

// WeighNimbus takes the reason why the figures are old, or nil.
func (b *Builtin) WeighNimbus(away error, now time.Time) []Alert {
	if away != nil && !b.nimbusWeighed.IsZero() {
		b.postpone(now.Sub(b.nimbusWeighed))
	}
	b.nimbusWeighed = now
	if away != nil && !b.mutes(NoNimbus) {
		return b.raise(Alert{Kind: NoNimbus, Level: gale.Critical, Text: fmt.Sprint("Nimbus is away or stalled, so no topology is watched: ", away)}, nimbusHold, now)
	}
	if t := b.tracked[subject{conf.BuiltinAlertPrefix + NoNimbus, ""}]; t != nil {
		return b.clear(t, "Nimbus answers again", nimbusCalm, now)
	}
	return nil
}

// WeighSupervisors takes the number that run, and that of the topologies. A cluster that is still empty needs none.
func (b *Builtin) WeighSupervisors(supervisors, topologies int, now time.Time) []Alert {
	if supervisors == 0 && topologies > 0 && !b.mutes(NoSupervisor) {
		return b.raise(Alert{Kind: NoSupervisor, Level: gale.Critical, Text: "no supervisor runs, so no worker can start, and none is watched"}, nimbusHold, now)
	}
	if t := b.tracked[subject{conf.BuiltinAlertPrefix + NoSupervisor, ""}]; t != nil {
		return b.clear(t, "a supervisor runs, or no topology needs one", nimbusCalm, now)
	}
	return nil
}

// postpone keeps a time in which nothing was known of the topologies from counting towards their waits.
func (b *Builtin) postpone(by time.Duration) {
	for _, t := range b.tracked {
		switch {
		case t.Kind == NoNimbus:
		case t.State != Firing:
			t.Since = t.Since.Add(by)
		case !t.goneSince.IsZero():
			t.goneSince = t.goneSince.Add(by)
		}
	}
}

// WeighTopologies takes all topologies of one poll.
func (b *Builtin) WeighTopologies(all []Topology, now time.Time) (changes []Alert) {
	running, seen := map[string]Topology{}, map[subject]bool{}
	for _, top := range all {
		if top.Status == storm.Killed.String() {
			continue
		}
		running[top.Name] = top
		// The worst problem of each kind comes first.
		for _, p := range top.Condition.Problems {
			key := subject{conf.BuiltinAlertPrefix + p.Kind, top.Name}
			if seen[key] || b.mutes(p.Kind) || top.Status == storm.Rebalancing.String() && b.tracked[key] == nil {
				continue
			}
			seen[key] = true
			changes = append(changes, b.raise(Alert{
				Kind: p.Kind, Level: p.Level, Topology: top.Name, Component: p.Component, Readers: top.Readers,
				Text: fmt.Sprintf("%s is %s (%s): %s", top.Name, p.Level, p.Kind, p.Text),
			}, hold(p.Kind, top.TopologyMetrics), now)...)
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
func (b *Builtin) clearProblem(t *tracked, c gale.Condition, runs bool, now time.Time) []Alert {
	if !runs {
		return b.clear(t, t.Topology+" is gone", 0, now)
	}
	wait := calm
	if ended, before := b.resolved[subject{t.Rule, t.Topology}]; before && t.Since.Sub(ended) < flapSpan {
		wait = flapSpan
	}
	if needsFigures(t.Kind) {
		wait += min(time.Duration(c.EvidenceAgeMillis)*time.Millisecond, maxEvidenceWait)
		// The condition leaves out a warning that a critical problem explains, and that is no cure.
		if c.Activity == gale.Unreported || c.Level == gale.Critical && t.Level != gale.Critical {
			t.goneSince = now
		}
	}
	changes := b.clear(t, t.Topology+" no longer has that problem", wait, now)
	if len(changes) > 0 {
		maps.DeleteFunc(b.resolved, func(key subject, at time.Time) bool { return now.Sub(at) > flapSpan && b.tracked[key] == nil })
		b.resolved[subject{t.Rule, t.Topology}] = now
	}
	return changes
}

// WeighRules raises an alert for the rules that watch nothing at all. One for every topology may lack data for some.
func (b *Builtin) WeighRules(rules []RuleStatus, now time.Time) (changes []Alert) {
	texts := map[string][]string{}
	for _, r := range rules {
		if r.Watches == 0 && len(r.NoData) > 0 && !b.mutes(NoData) {
			texts[r.Topology] = append(texts[r.Topology], fmt.Sprintf("the rule %s has no data: %s", r.Name, r.NoData[0].Reason))
		}
	}
	for topology, lines := range texts {
		changes = append(changes, b.raise(Alert{Kind: NoData, Level: gale.Unknown, Topology: topology, Text: strings.Join(lines, "; ")}, noDataHold, now)...)
	}
	for _, t := range b.tracked {
		if t.Kind == NoData && texts[t.Topology] == nil {
			changes = append(changes, b.clear(t, "no rule for "+cmp.Or(t.Topology, "all topologies")+" lacks data", 0, now)...)
		}
	}
	return Sort(changes)
}
