package topologyhealth

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	maxFailShare = 0.01
	// minFailingPeriod tells a lasting failure from one bad tuple that is replayed a few times.
	minFailingPeriod = 5 * time.Second
	// maxCrashGap is longer than a task's longest back-off before a restart.
	maxCrashGap   = 10 * time.Second
	outcomeBucket = 10 * time.Second
	// stockSampleSize is the number of tuples that one sample stands for, at Storm's default sample rate.
	stockSampleSize = 20
)

// outcomes are a component's recent acks and failures, in buckets of outcomeBucket.
type outcomes []outcome

type outcome struct {
	from          time.Time
	acked, failed int64
}

func (o Observation) failurePeriod() time.Duration {
	return min(max(2*o.timeout(), time.Minute), recentPeriod) + o.reportInterval()
}

// maxFailureGap is the longest pause within one streak of failures. It is long, because time-outs come in waves.
func (o Observation) maxFailureGap() time.Duration {
	if o.Stock {
		// With a few time-outs a minute, a stock worker samples one only now and then.
		return 30 * time.Minute
	}
	return max(3*o.timeout()/2, 15*time.Second) + o.reportInterval()
}

func (t *Tracker) recordOutcomes(c *component, s delta, at time.Time) {
	failed := s.failed + s.timedOut
	// A tuple that became a dead letter is acked, but does not count as a success.
	if s.acked > s.deadLetters {
		c.failures = streak{}
	} else {
		c.failures.add(failed, at, t.latest.maxFailureGap())
	}
	c.timedOut += s.timedOut
	if c.failures.count <= failed {
		c.timedOut = min(s.timedOut, c.failures.count)
	}
	if s.acked > s.deadLetters {
		c.crashes = streak{}
	} else {
		c.crashes.add(s.restarts, at, maxCrashGap)
	}

	if len(c.outcomes) == 0 || at.Sub(c.outcomes[len(c.outcomes)-1].from) >= outcomeBucket {
		c.outcomes = slices.DeleteFunc(c.outcomes, func(o outcome) bool { return at.Sub(o.from) > t.latest.failurePeriod() })
		c.outcomes = append(c.outcomes, outcome{from: at})
	}
	last := &c.outcomes[len(c.outcomes)-1]
	last.acked, last.failed = last.acked+s.acked, last.failed+failed
}

func (ev *evaluation) checkCrashLoops() {
	for c := range ev.eachComponent {
		if c.crashes.count >= loopThreshold*int64(max(len(c.tasks), 1)) && c.crashes.within(maxCrashGap, ev.now) {
			ev.add(ev.withError(gale.Problem{
				Level: gale.Critical, Kind: CrashLoop, Component: c.ID, Remedy: readLogs,
				Text: fmt.Sprintf("%q has crashed %d times in a row", c.ID, c.crashes.count),
			}, c.ID))
		}
	}
}

// checkFailingTuples reports the components whose tuples fail. It reports a spout only if no bolt downstream explains
// the failures.
func (ev *evaluation) checkFailingTuples() {
	for _, kind := range []model.Role{model.Bolt, model.Spout} {
		for c := range ev.eachComponent {
			if c.Role != kind || ev.hasFor(c.ID, CrashLoop) {
				continue
			}
			p, found := ev.failureProblem(c)
			if found && (kind == model.Bolt || !ev.explainedDownstream(c, p)) {
				ev.add(p)
			}
		}
	}
}

func (ev *evaluation) explainedDownstream(spout *component, p gale.Problem) bool {
	bolts := ev.latest.downstream(spout.ID)
	return slices.ContainsFunc(ev.problems, func(other gale.Problem) bool {
		return slices.Contains(bolts, other.Component) && other.Level.Severity() >= p.Level.Severity()
	})
}

func (ev *evaluation) failureProblem(c *component) (_ gale.Problem, found bool) {
	f := c.failures
	lasting := f.last.Sub(f.first) >= minFailingPeriod || c.timedOut > 0
	least := int64(loopThreshold)
	if ev.latest.Stock {
		lasting, least = true, loopThreshold*stockSampleSize
	}
	if unbroken := lasting && f.within(ev.latest.maxFailureGap(), ev.now); unbroken && f.count >= least {
		return ev.allFailingProblem(c), true
	} else if unbroken && ev.latest.Stock {
		p := ev.allFailingProblem(c)
		p.Level = gale.Warning
		return p, true
	}
	var acked, failed int64
	for _, o := range c.outcomes {
		if ev.now.Sub(o.from) <= ev.latest.failurePeriod() {
			acked, failed = acked+o.acked, failed+o.failed
		}
	}
	share := float64(failed) / float64(max(acked+failed, 1))
	return ev.withError(gale.Problem{
		Level: gale.Warning, Kind: Failing, Component: c.ID, Past: true, Remedy: "See why with gale get-errors NAME and gale doctor NAME.",
		Text: fmt.Sprintf("%.1f%% of the recent tuples of %q have failed", 100*share, c.ID),
	}, c.ID), share > maxFailShare
}

func (ev *evaluation) allFailingProblem(c *component) gale.Problem {
	p := gale.Problem{Level: gale.Critical, Kind: AllFailing, Component: c.ID, Remedy: readLogs}
	if ev.latest.Stock && c.Role == model.Spout {
		// Storm's workers do not count time-outs separately from failures.
		p.Text = fmt.Sprintf("all of the last %d counted tuples of %q have failed or timed out", c.failures.count, c.ID)
		p.Remedy = "Look for a bolt that hangs or does not ack: gale profile NAME stacks; gale logs NAME"
		return ev.withError(p, c.ID)
	}
	if 2*c.timedOut <= c.failures.count {
		p.Text = fmt.Sprintf("all of the last %d tuples of %q have failed", c.failures.count, c.ID)
		return ev.withError(p, c.ID)
	}
	p.Text = fmt.Sprintf("all of the last %d tuples of %q have timed out", c.failures.count, c.ID)
	p.Remedy = "See that each bolt acks or fails every tuple, and that the workers reach each other: gale doctor NAME"
	for _, bolt := range ev.branch(c)[1:] {
		if bolt.any(func(t *task) bool { return t.Overdue > 0 }) {
			p.Text += fmt.Sprintf("; %q keeps them and does not ack them", bolt.ID)
			break
		}
	}
	return p
}

func (ev *evaluation) checkDiscardedRecords() {
	for c := range ev.eachComponent {
		for _, records := range []struct {
			streak
			kind, noun, remedy string
		}{
			{c.late, LateRecords, "late record", "If they should count, raise the watermark's delay or the window's lateness."},
			{c.deadLetters, DeadLetters, "dead letter", "See them and their reasons with gale dead-letters NAME."},
		} {
			if records.within(recentPeriod, ev.now) {
				ev.add(gale.Problem{
					Level: gale.Warning, Kind: records.kind, Component: c.ID, Past: true, Remedy: records.remedy,
					Text: fmt.Sprintf("%q has had %s, the last %s ago", c.ID, Plural(records.count, records.noun), formatDuration(ev.now.Sub(records.last))),
				})
			}
		}
	}
}

// checkRecentErrors reports recent errors, except those that another problem quotes and the one that a stuck task
// reports about itself.
func (ev *evaluation) checkRecentErrors() {
	for _, id := range slices.Sorted(maps.Keys(ev.latest.Errors)) {
		e := ev.latest.Errors[id]
		age := ev.now.Sub(time.Unix(int64(e.ErrorTimeSecs), 0))
		if age >= recentPeriod || ev.hasFor(id, Stuck) || slices.ContainsFunc(ev.problems, func(p gale.Problem) bool { return p.Detail == e.Error }) {
			continue
		}
		p := gale.Problem{Level: gale.Warning, Kind: Errors, Component: id, Past: true, Remedy: readLogs, Text: fmt.Sprintf("%q had an error %s ago", id, formatDuration(age))}
		if model.IsSystem(id) {
			p.Component = ""
			p.Text = fmt.Sprintf("a worker had an error %s ago", formatDuration(age))
		}
		ev.add(ev.withError(p, id))
	}
}
