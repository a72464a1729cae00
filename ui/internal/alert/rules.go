package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/gale"
)

// restartPeriod is how long a restart counts towards the metric "restarts".
const restartPeriod = 10 * time.Minute

// RuleEvaluator applies the operator's rules to each round of metrics, and remembers which are breached and since
// when.
type RuleEvaluator struct {
	Rules []conf.AlertRule

	states   map[alertKey]ruleState
	statuses []RuleStatus
}

// Restore adds an alert that was firing when the UI last stopped.
func (e *RuleEvaluator) Restore(a Alert) {
	if e.states == nil {
		e.states = map[alertKey]ruleState{}
	}
	e.states[alertKey{a.Rule, a.Topology}] = ruleState{alert: &a}
}

// Statuses returns the status of each rule at the last call of Evaluate.
func (e *RuleEvaluator) Statuses() []RuleStatus { return e.statuses }

// ruleState is what is remembered about one rule for one topology.
type ruleState struct {
	// alert is nil while the threshold is not breached. Its State is empty until the breach has lasted for the rule's
	// ForSecs.
	alert    *Alert
	restarts restartCounter
}

// Evaluate takes the metrics of all topologies, and returns the alerts that have started or stopped firing.
func (e *RuleEvaluator) Evaluate(readings []metrics.TopologyMetrics, now time.Time) (changes []Alert) {
	next := map[alertKey]ruleState{}
	e.statuses = nil
	for _, rule := range e.Rules {
		status := newRuleStatus(rule)
		for _, r := range readings {
			if cmp.Or(rule.Topology, r.Name) != r.Name {
				continue
			}
			key := alertKey{rule.Name, r.Name}
			b := e.states[key]
			value, known := b.metricValue(rule, r, now)
			status.addTopology(rule, r, known)
			change, changed := b.update(rule, r, value, known, now)
			if changed {
				changes = append(changes, change)
			}
			next[key] = b
		}
		if rule.Topology != "" && status.Watches+len(status.NoData) == 0 {
			status.NoData = []MissingData{{rule.Topology, fmt.Sprintf("no topology %q is running", rule.Topology)}}
		}
		e.statuses = append(e.statuses, status)
	}
	for _, old := range e.Firing() {
		if _, alive := next[alertKey{old.Rule, old.Topology}]; !alive {
			old.State, old.Value, old.Time = Resolved, nil, now
			old.Text = fmt.Sprintf("%s is resolved: %s is gone", old.Rule, old.Topology)
			if slices.ContainsFunc(readings, func(r metrics.TopologyMetrics) bool { return r.Name == old.Topology }) {
				old.Text = fmt.Sprintf("%s is resolved: the rule no longer covers %s", old.Rule, old.Topology)
			}
			changes = append(changes, old)
		}
	}
	e.states = next
	return changes
}

// update compares a value with the rule's threshold, and reports whether the alert has started or stopped firing.
func (b *ruleState) update(rule conf.AlertRule, r metrics.TopologyMetrics, value float64, known bool, now time.Time) (_ Alert, changed bool) {
	a := Alert{Rule: rule.Name, Level: gale.Warning, Topology: r.Name, Component: rule.Component, Metric: rule.Metric, Threshold: rule.Threshold, Since: now, Time: now}
	if b.alert != nil {
		a.State, a.Since = b.alert.State, b.alert.Since
	}
	stalled := strings.HasPrefix(rule.Metric, "latency.") && (r.EmitRate > 0 || r.Unacked > 0)
	if !known && (stalled || r.MissingWorkers() > 0 || r.Condition.Activity == gale.Unreported) {
		// The value is missing because a worker has died or tuples no longer complete. That resolves nothing.
		return a, false
	}
	side, breached := "above", known && value > rule.Threshold
	if rule.Below {
		side, breached = "below", known && value < rule.Threshold
	}
	what := fmt.Sprintf("%s of %s", rule.Metric, strings.TrimSuffix(r.Name+"/"+rule.Component, "/"))
	a.Text = fmt.Sprintf("%s is resolved: %s has no value", rule.Name, what)
	if known {
		a.Value = &value
		a.Text = fmt.Sprintf("%s is resolved: %s is %s", rule.Name, what, formatNumber(value, 4))
	}
	was := a.State
	if !breached {
		b.alert = nil
		a.State = Resolved
		return a, was == Firing
	}
	if now.Sub(a.Since) >= time.Duration(rule.ForSecs)*time.Second {
		a.State = Firing
	}
	a.Text = fmt.Sprintf("%s is firing: %s is %s, %s %s", rule.Name, what, formatNumber(value, 4), side, formatNumber(rule.Threshold, -1))
	b.alert = &a
	return a, a.State != was
}

// formatNumber rounds to a number of significant digits, or keeps all with -1. It never writes an exponent.
func formatNumber(v float64, digits int) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64) // it was just written
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// Firing returns the alerts that fire, by topology and rule.
func (e *RuleEvaluator) Firing() []Alert {
	firing := []Alert{}
	for b := range maps.Values(e.states) {
		if b.alert != nil && b.alert.State == Firing {
			firing = append(firing, *b.alert)
		}
	}
	return Sort(firing)
}

// metricValue returns the value of the rule's metric, if the topology has one. For "restarts" it also updates the
// count of recent restarts.
func (b *ruleState) metricValue(rule conf.AlertRule, r metrics.TopologyMetrics, now time.Time) (_ float64, known bool) {
	f, exits := r.Values, r.WorkerExits
	if rule.Component != "" {
		c := r.Component(rule.Component)
		if c == nil {
			return 0, false
		}
		f, exits = c.Values, 0
	}
	reporting := slices.ContainsFunc(r.Workers, func(w metrics.WorkerState) bool { return w.Reporting })
	// The rates are unknown while live workers have sent no counters yet. A worker that is missing emits nothing, so
	// then they are known.
	counted := r.Condition.Activity != gale.Unreported || r.MissingWorkers() > 0
	switch kind, name, _ := strings.Cut(rule.Metric, ":"); {
	case kind == "user":
		m, known := f.UserMetrics[name]
		return m.Value, known
	case kind == "user.rate":
		m, known := f.UserMetrics[name]
		return m.Rate, known
	case kind == "restarts":
		if r.MissingWorkers() > 0 {
			// A new Nimbus has no reports yet. If the count fell now, the old restarts would be counted again when the reports
			// arrive.
			f.Restarts = max(f.Restarts, b.restarts.tasks)
		}
		return b.restarts.update(f.Restarts, exits, now), true
	case kind == "lag" && f.Lag != nil:
		return float64(*f.Lag), true
	case kind == "watermark.lag.secs" && f.WatermarkMillis != nil:
		return float64(now.UnixMilli()-*f.WatermarkMillis) / 1000, true
	case kind == "checkpoint.age.secs" && r.Checkpoint != nil:
		return r.Checkpoint.AgeSecs, true
	case kind == "workers.missing":
		return float64(r.MissingWorkers()), true
	case kind == "emit.rate":
		return f.EmitRate, counted
	case kind == "execute.rate":
		return f.ExecuteRate, counted
	case kind == "backpressure":
		return f.Backpressure, f.HasLoad && reporting
	case kind == "latency.p50.ms":
		return f.P50Ms, f.P50Ms > 0
	case kind == "latency.p99.ms":
		return f.P99Ms, f.P99Ms > 0
	}
	value, known := map[string]float64{"fail.rate": f.FailRate, "fail.share": f.FailShare(), "busy": f.Busy}[rule.Metric]
	return value, known && reporting && counted
}

// restartCounter counts the restarts within the last restartPeriod. It sums the increases of the total counts,
// because those start again from 0 with a new worker or a new Nimbus.
type restartCounter struct {
	started      bool
	tasks, exits int64
	increases    []increase
}

type increase struct {
	at time.Time
	by int64
}

func (l *restartCounter) update(tasks, exits int64, now time.Time) (sum float64) {
	if by := max(tasks-l.tasks, 0) + max(exits-l.exits, 0); l.started && by > 0 {
		l.increases = append(l.increases, increase{now, by})
	}
	l.started, l.tasks, l.exits = true, tasks, exits
	l.increases = slices.DeleteFunc(l.increases, func(r increase) bool { return now.Sub(r.at) >= restartPeriod })
	for _, r := range l.increases {
		sum += float64(r.by)
	}
	return sum
}
