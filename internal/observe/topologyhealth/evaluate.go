package topologyhealth

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

// maxProblemsOfAKind keeps a problem that affects hundreds of components from crowding out the others.
const maxProblemsOfAKind = 5

// evaluation collects the problems of one call of [Tracker.Evaluate].
type evaluation struct {
	*Tracker
	now      time.Time
	problems []gale.Problem
	// unreported says that the metrics of some worker are missing or stale.
	unreported bool
	// evidenceAge is as in [gale.Condition].
	evidenceAge time.Duration
}

// Evaluate applies the health rules to what the tracker knows, as of the last observation.
func (t *Tracker) Evaluate() gale.Condition {
	ev := &evaluation{Tracker: t, now: t.observedAt, problems: []gale.Problem{}}
	// The order matters: a later rule leaves out what an earlier one has already explained.
	for _, rule := range []func(){
		ev.checkPlacement, ev.checkExitLoop, ev.checkSilentWorkers, ev.checkCrashLoops, ev.checkStuckTasks, ev.checkFailingCheckpoints, ev.checkFailingTuples,
		ev.checkStalledSpouts, ev.checkStalledStockBolts, ev.checkOverdueCheckpoints, ev.checkWatermarks, ev.checkRecentEvents, ev.checkDiscardedRecords, ev.checkRecentErrors,
	} {
		rule()
	}
	slices.SortStableFunc(ev.problems, func(a, b gale.Problem) int { return cmp.Compare(b.Level.Severity(), a.Level.Severity()) })
	c := gale.Condition{Activity: ev.activity(), Problems: ev.problems, EvidenceAgeMillis: ev.evidenceAge.Milliseconds()}
	if len(ev.problems) > 0 {
		c.Level = ev.problems[0].Level
	}
	return c
}

func (ev *evaluation) add(p gale.Problem) {
	same := 0
	for _, other := range ev.problems {
		if other.Kind == p.Kind && other.Level == p.Level {
			same++
		}
	}
	if same < maxProblemsOfAKind {
		p.Remedy = strings.ReplaceAll(p.Remedy, "NAME", ev.latest.Name)
		ev.problems = append(ev.problems, p)
	}
}

func (ev *evaluation) has(kinds ...string) bool {
	return slices.ContainsFunc(ev.problems, func(p gale.Problem) bool { return slices.Contains(kinds, p.Kind) })
}

func (ev *evaluation) hasFor(component string, kinds ...string) bool {
	return slices.ContainsFunc(ev.problems, func(p gale.Problem) bool { return p.Component == component && slices.Contains(kinds, p.Kind) })
}

// withError adds a component's last error to a problem, if that is recent.
func (ev *evaluation) withError(p gale.Problem, component string) gale.Problem {
	if e, had := ev.latest.Errors[component]; had && ev.now.Sub(time.Unix(int64(e.ErrorTimeSecs), 0)) < recentPeriod {
		p.Text, p.Detail = p.Text+": "+excerpt(e.Error), e.Error
	}
	return p
}

func (ev *evaluation) activity() gale.Activity {
	finished := len(ev.processes) > 0
	for _, p := range ev.processes {
		finished = finished && p.stats.IdleCount != nil
	}
	var flowing, waiting bool
	for c := range ev.eachComponent {
		flowing = flowing || ev.now.Sub(c.progressAt) < max(ev.latest.stallWarning(), 2*ev.latest.reportInterval())
		waiting = waiting || !c.waitingSince.IsZero() || c.any(func(t *task) bool { return t.inCall() > 0 || t.throttled && t.Queued > 0 })
	}
	switch {
	case ev.unreported:
		return gale.Unreported
	case finished:
		return gale.Finished
	case !ev.latest.Active:
		return gale.Inactive
	case ev.has(Stalled):
		return gale.Waiting
	case flowing:
		return gale.Flowing
	case waiting:
		return gale.Waiting
	}
	return gale.Idle
}

const readLogs = "The whole error, and what came before it, is in the logs: gale logs NAME"

// excerpt returns an error's first line. Of a Python traceback it returns the last line, which names the exception.
func excerpt(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	line := lines[0]
	if strings.Contains(text, "Traceback (most recent call last)") {
		line = lines[len(lines)-1]
	}
	// Go's errors end with their cause, so a long line is shortened in the middle.
	const kept = 150
	runes := []rune(strings.Join(strings.Fields(line), " "))
	if len(runes) > 2*kept {
		runes = slices.Concat(runes[:kept], []rune("…"), runes[len(runes)-kept:])
	}
	return string(runes)
}

func formatDuration(d time.Duration) string {
	d = max(d, 0)
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d h", d/time.Hour)
}

// Plural returns a number with its noun, as in "1 task" or "3 tasks".
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
