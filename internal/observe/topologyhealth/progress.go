package topologyhealth

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

func (ev *evaluation) checkStuckTasks() {
	for c := range ev.eachComponent {
		var longest *task
		for _, t := range c.tasks {
			// Calls that began together seem to differ by when they were reported. Prefer the first task, since only
			// the first few have stacks.
			if t.inCall() > 0 && (longest == nil || t.inCall() > longest.inCall()+ev.latest.reportInterval()) {
				longest = t
			}
		}
		if longest != nil {
			ev.evidenceAge = max(ev.evidenceAge, ev.now.Sub(longest.callSince))
			ev.checkStuckTask(c, longest)
		}
	}
}

func (ev *evaluation) checkStuckTask(c *component, t *task) {
	call := "one call of its code"
	if t.Opening {
		call = "Open"
	}
	p := gale.Problem{
		Level: ev.latest.stallLevel(t.inCall()), Kind: Stuck, Component: c.ID, Detail: t.Stack,
		Text:   fmt.Sprintf("%q (task %d on %s) has been in %s for %s", c.ID, t.Task, t.worker, call, formatDuration(t.inCall())),
		Remedy: "Give that call a time-out, or mend what it waits for. More tasks do not help. All stacks: gale profile NAME stacks",
	}
	if t.StuckIn != "" {
		p.Text += "; it is in " + t.StuckIn
	}
	switch {
	case p.Level != gale.OK:
	case !t.confirmed:
		p.Level, p.Kind = gale.Unknown, NoMetrics
	case t.Opening:
		p.Level = gale.Warning
		p.Kind = Starting
		p.Remedy = "Ask again."
	default:
		return
	}
	ev.add(p)
}

// trackWaits records, for each spout, since when work has been waiting in it or downstream of it without any progress.
func (t *Tracker) trackWaits(now time.Time) {
	for spout := range t.eachComponent {
		if spout.Role != model.Spout || t.latest.Stock {
			continue
		}
		// Only a report that arrived after the last progress can show that there has been none since.
		branch := t.branch(spout)
		var progressAt time.Time
		reportedAt := now
		for _, c := range branch {
			progressAt = later(progressAt, c.progressAt)
			for _, task := range c.tasks {
				if task.at.Before(reportedAt) {
					reportedAt = task.at
				}
			}
		}
		switch {
		case len(spout.tasks) == 0:
			spout.waitingSince = time.Time{}
		case !t.workWaits(branch) || !reportedAt.After(progressAt):
			spout.waitingSince = time.Time{}
			spout.confirmed = spout.confirmed || t.allCompared()
		case spout.waitingSince.IsZero():
			spout.waitingSince = reportedAt
		}
	}
}

func (t *Tracker) allCompared() bool {
	for _, p := range t.processes {
		if !p.compared {
			return false
		}
	}
	return len(t.processes) == len(t.latest.Workers)
}

// branch returns a spout, and then the bolts that its tuples can reach.
func (t *Tracker) branch(spout *component) []*component {
	branch := []*component{spout}
	for _, id := range t.latest.downstream(spout.ID) {
		branch = append(branch, t.components[id])
	}
	return branch
}

func anyTask(components []*component, has func(*task) bool) bool {
	return slices.ContainsFunc(components, func(c *component) bool { return c.any(has) })
}

func hasUnacked(t *task) bool { return t.Unacked > 0 }

func (t *Tracker) workWaits(branch []*component) bool {
	spout, bolts := branch[0], branch[1:]
	switch {
	case anyTask(branch, func(t *task) bool { return t.throttled }):
		return false
	case anyTask(bolts, func(t *task) bool { return t.Queued > 0 }):
		return true
	case !t.latest.Active:
		return false
	case spout.any(func(t *task) bool { return t.heldBack || t.down || t.arrivals >= loopThreshold }):
		return true
	}
	// Unacked tuples alone are no sign of a stall if a bolt keeps them on purpose, or if the spout's acks wait for the
	// next checkpoint.
	return spout.any(hasUnacked) && !anyTask(bolts, hasUnacked) && !t.checkpoints.known
}

func (ev *evaluation) checkStalledSpouts() {
	explained := ev.unreported || ev.has(Stuck, Starting, CrashLoop, RollbackLoop, CheckpointsFailing)
	for spout := range ev.eachComponent {
		if spout.waitingSince.IsZero() {
			continue
		}
		waited, bolts := ev.now.Sub(spout.waitingSince), ev.branch(spout)[1:]
		ev.evidenceAge = max(ev.evidenceAge, waited)
		p := ev.stallProblem(spout, bolts, waited)
		// A bolt that batches may keep the spout at its pending limit until its next tick.
		if p.Level == gale.Warning && anyTask(bolts, hasUnacked) && !anyTask(bolts, func(t *task) bool { return t.Queued > 0 }) {
			p.Level = gale.OK
		}
		if p.Level == gale.OK && !spout.confirmed {
			p.Level, p.Kind = gale.Unknown, NoMetrics
		}
		if p.Level != gale.OK && !explained {
			ev.add(p)
		}
	}
}

// stallProblem describes a stall. It blames the last bolt that has tuples, since those before it only wait for that
// one.
func (ev *evaluation) stallProblem(spout *component, bolts []*component, waited time.Duration) gale.Problem {
	p := gale.Problem{Level: ev.latest.stallLevel(waited), Kind: Stalled, Text: fmt.Sprintf("no tuple of %q has moved for %s", spout.ID, formatDuration(waited))}
	for _, bolt := range slices.Backward(bolts) {
		if bolt.any(func(t *task) bool { return t.Queued > 0 || t.Unacked > 0 }) {
			p.Component = bolt.ID
			p.Remedy = "See what that bolt waits for, and that the workers reach each other: gale logs NAME; gale profile NAME stacks"
			p.Text += fmt.Sprintf(", and tuples wait at %q", bolt.ID)
			return ev.withError(p, bolt.ID)
		}
	}
	p.Component = spout.ID
	p.Remedy = "See that the workers reach each other's ports, and what the spout waits for: gale logs NAME; gale profile NAME stacks"
	p.Text += ", though work waits"
	p = ev.withError(p, spout.ID)
	for _, t := range spout.tasks {
		if t.Stack != "" && p.Detail == "" {
			p.Text, p.Detail = p.Text+"; it is in "+t.StuckIn, t.Stack
		}
	}
	return p
}

// minUnexecuted is well above the sampling error of Storm's counters.
const minUnexecuted = 1000

// recordSent estimates the queues of stock workers from their counters, since they do not report queue lengths.
func (t *Tracker) recordSent(from *component, s delta, at time.Time) {
	if s.executed > 0 {
		from.unexecuted = streak{}
	}
	for bolt := range t.eachComponent {
		for _, in := range bolt.Inputs {
			if in.Component == from.ID && in.Grouping.Kind != model.Direct && in.Grouping.Kind != model.Custom && !bolt.progressAt.Equal(at) {
				bolt.unexecuted.add(s.sent[in.Stream], at, 24*time.Hour)
			}
		}
	}
}

func (ev *evaluation) checkStalledStockBolts() {
	for bolt := range ev.eachComponent {
		// The bolt's own worker must have reported since the tuples were sent.
		since := bolt.unexecuted.first.Add(ev.latest.timeout())
		if bolt.unexecuted.count < minUnexecuted || len(bolt.tasks) == 0 || bolt.any(func(t *task) bool { return t.at.Before(since) }) {
			continue
		}
		ev.add(ev.withError(gale.Problem{
			Level: gale.Critical, Kind: Stalled, Component: bolt.ID,
			Text:   fmt.Sprintf("%q has executed nothing for %s, though about %d tuples were sent to it", bolt.ID, formatDuration(ev.now.Sub(bolt.unexecuted.first)), bolt.unexecuted.count),
			Remedy: "See what it waits for: gale profile NAME stacks",
		}, bolt.ID))
	}
}
