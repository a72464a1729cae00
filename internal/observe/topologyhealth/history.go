package topologyhealth

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	maxEvents = 32
	// Repeats of an event within eventGap are recorded once.
	eventGap = 10 * time.Second
	// startSlack is by how many seconds two estimates of one process's start time may differ.
	startSlack = 5
)

// Revision returns a number that changes whenever [Tracker.Record] does.
func (t *Tracker) Revision() int64 { return t.revision }

// RecordEvent adds an event to the history.
func (t *Tracker) RecordEvent(kind gale.EventKind, component, text string, now time.Time) {
	t.revision++
	events, serial := t.Record.History.Events, int64(1)
	for _, e := range events {
		if e.Kind == kind && e.Component == component && now.Sub(time.UnixMilli(e.TimeMillis)) < eventGap && kind != gale.Rebalanced && kind != gale.Updated {
			return
		}
		serial = e.Serial + 1
	}
	event := gale.Event{Serial: serial, TimeMillis: now.UnixMilli(), Kind: kind, Component: component, Text: text}
	t.Record.History.Events = slices.Concat(events[max(len(events)+1-maxEvents, 0):], []gale.Event{event})
}

// WorkerExited records that a worker has exited without being asked to.
func (t *Tracker) WorkerExited(address, reason string, now time.Time) {
	t.Record.History.WorkerExits++
	t.exits.add(1, now, maxExitGap)
	t.lastExit = reason
	delete(t.processes, address)
	t.forgetCounts(address)
	t.RecordEvent(gale.WorkerExited, "", fmt.Sprintf("the worker on %s %s", address, excerpt(reason)), now)
}

func (t *Tracker) forgetCounts(address string) {
	if _, known := t.Record.Counted[address]; known {
		t.Record.Counted = maps.Clone(t.Record.Counted)
		delete(t.Record.Counted, address)
		t.revision++
	}
}

func (t *Tracker) forgetGoneWorkers() {
	for address := range t.Record.Counted {
		if !slices.ContainsFunc(t.latest.Workers, func(w Worker) bool { return w.Address == address }) {
			t.forgetCounts(address)
		}
	}
}

// recordRestarts adds to the history the task restarts and rollbacks that are new in a worker's report.
func (t *Tracker) recordRestarts(w Worker, firstReport bool) {
	now := cluster.ProcessCounts{StartedSecs: w.StatsAt.Unix() - int64(w.Stats.UptimeSecs), Restarts: map[string]int64{}}
	for _, task := range w.Stats.Tasks {
		if task.Restarts > 0 {
			now.Restarts[task.Component] += task.Restarts
		}
	}
	checkpoints := cmp.Or(w.Stats.Checkpoints, &gale.CheckpointStats{})
	now.Rollbacks = checkpoints.Rollbacks
	before := t.Record.Counted[w.Address]
	if firstReport && now.StartedSecs-before.StartedSecs > startSlack {
		// The stored counts belong to an earlier process in this slot.
		t.forgetCounts(w.Address)
		before = cluster.ProcessCounts{}
	}
	if now.Rollbacks == before.Rollbacks && maps.Equal(now.Restarts, before.Restarts) {
		return
	}
	history := &t.Record.History
	history.Restarts = maps.Collect(maps.All(history.Restarts))
	for _, component := range slices.Sorted(maps.Keys(now.Restarts)) {
		if n := now.Restarts[component] - before.Restarts[component]; n > 0 {
			history.Restarts[component] += n
			t.RecordEvent(gale.TaskRestarted, component, fmt.Sprintf("a task of %q has crashed", component), w.StatsAt)
		}
	}
	if n := now.Rollbacks - before.Rollbacks; n > 0 {
		history.Rollbacks += n
		t.RecordEvent(gale.RolledBack, "", strings.TrimSuffix("it has rolled back to its last checkpoint: "+excerpt(conf.MaskedText(checkpoints.Failure)), ": "), w.StatsAt)
	}
	t.Record.Counted = maps.Collect(maps.All(t.Record.Counted))
	t.Record.Counted[w.Address] = now
	t.revision++
}

// checkRecentEvents warns of recent crashes that the topology has recovered from.
func (ev *evaluation) checkRecentEvents() {
	type subject struct {
		kind      gale.EventKind
		component string
	}
	history, told := ev.Record.History, map[subject]bool{}
	for _, e := range slices.Backward(history.Events) {
		age := ev.now.Sub(time.UnixMilli(e.TimeMillis))
		if age >= recentPeriod || told[subject{e.Kind, e.Component}] {
			continue
		}
		told[subject{e.Kind, e.Component}] = true
		p := gale.Problem{Level: gale.Warning, Component: e.Component, Past: true, Remedy: readLogs}
		switch {
		case e.Kind == gale.WorkerExited && !ev.hasFor("", CrashLoop):
			p.Kind, p.Detail = WorkerExits, ev.lastWorkerError()
			p.Text = fmt.Sprintf("%s ago %s (%s since the submit)", formatDuration(age), e.Text, Plural(history.WorkerExits, "exit"))
		case e.Kind == gale.TaskRestarted && !ev.hasFor(e.Component, CrashLoop):
			p.Kind = TaskCrashes
			p.Text = fmt.Sprintf("%q crashed %s ago (%s since the submit)", e.Component, formatDuration(age), Plural(history.Restarts[e.Component], "restart"))
			p = ev.withError(p, e.Component)
		case e.Kind == gale.RolledBack && !ev.has(RollbackLoop, CheckpointsFailing):
			p.Kind = Rollbacks
			p.Text = fmt.Sprintf("%s ago %s (%s since the submit)", formatDuration(age), e.Text, Plural(history.Rollbacks, "rollback"))
		default:
			continue
		}
		ev.add(p)
	}
}

// lastWorkerError returns the error that a supervisor has stored for the most recent worker exit, which has the end of
// the worker's output.
func (ev *evaluation) lastWorkerError() (text string) {
	newest := int32(ev.now.Add(-recentPeriod).Unix())
	for _, e := range ev.latest.Errors {
		if strings.HasPrefix(e.Error, cluster.WorkerErrorPrefix) && e.ErrorTimeSecs > newest {
			text, newest = e.Error, e.ErrorTimeSecs
		}
	}
	return text
}
