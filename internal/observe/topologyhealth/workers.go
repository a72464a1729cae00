package topologyhealth

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

const (
	// startGrace is the time that a native worker has to fetch its code, start and report.
	startGrace = time.Minute
	// stockSilence is longer than the time between the heartbeats of any stock worker.
	stockSilence = 30 * time.Second
	// maxExitGap is longer than a supervisor's longest back-off before a restart.
	maxExitGap = 5 * time.Minute
)

func (ev *evaluation) checkPlacement() {
	o := ev.latest
	switch {
	case len(o.Workers) == 0:
		ev.unreported = true
		ev.add(gale.Problem{
			Level: gale.Critical, Kind: NoSlot, Text: "it has no worker: " + cmp.Or(o.MissingCode, o.Shortfall, "it has not been given a slot yet"),
			Remedy: "Start a supervisor, or free a slot.",
		})
	case o.MissingCode != "":
		ev.add(gale.Problem{Level: gale.Warning, Kind: MissingCode, Text: "no worker of it can start again: " + o.MissingCode, Remedy: "Do as the text says before a worker ends."})
	case o.Shortfall != "":
		ev.add(gale.Problem{Level: gale.Warning, Kind: TooFewSlots, Text: "it is not placed as it asks: " + o.Shortfall, Remedy: "Add slots, or ask for fewer workers with gale rebalance NAME -n."})
	}
}

func (ev *evaluation) checkExitLoop() {
	if ev.exits.count < loopThreshold || !ev.exits.within(maxExitGap, ev.now) {
		return
	}
	// The stored error has more detail, but arrives a moment after the report of the exit.
	last := cmp.Or(ev.lastWorkerError(), "the last "+ev.lastExit)
	ev.add(gale.Problem{
		Level: gale.Critical, Kind: CrashLoop, Detail: ev.lastWorkerError(), Remedy: readLogs,
		Text: fmt.Sprintf("its workers have ended %d times in %s without finishing a tuple; %s", ev.exits.count, formatDuration(ev.now.Sub(ev.exits.first)), excerpt(last)),
	})
}

// staleAfter returns the age from which a worker's metrics no longer describe the present.
func (o Observation) staleAfter() time.Duration { return 3*o.reportInterval() + 2*time.Second }

func (o Observation) silentAfter() time.Duration {
	if o.Stock {
		return stockSilence
	}
	return 2 * o.staleAfter()
}

func (ev *evaluation) checkSilentWorkers() {
	for _, w := range ev.latest.Workers {
		p, found := ev.workerProblem(w)
		ev.unreported = ev.unreported || found
		if found && (p.Kind == Silent || !ev.has(CrashLoop)) {
			ev.add(p)
		}
		if w.Stats != nil && !ev.latest.Stock {
			ev.evidenceAge = max(ev.evidenceAge, ev.now.Sub(w.StatsAt))
		}
	}
}

func (ev *evaluation) workerProblem(w Worker) (_ gale.Problem, found bool) {
	o, name := ev.latest, "the worker on "+w.Address
	grace := startGrace
	if o.Stock {
		grace += 2 * o.reportInterval()
	}
	p, expected := ev.processes[w.Address], ev.now.Sub(w.ExpectedAt)
	unknown := func(text string) (gale.Problem, bool) {
		return gale.Problem{Level: gale.Unknown, Kind: NoMetrics, Text: text, Remedy: "Ask again. If it stays so, see that the supervisor on that host runs, and reaches Nimbus."}, true
	}
	switch silent := ev.now.Sub(later(w.AliveAt, ev.listeningSince)) >= o.silentAfter(); {
	case silent && (p != nil || expected >= grace):
		return ev.silenceProblem(w), true
	case (p == nil || o.Stock && (!p.compared || !p.counted)) && expected < grace:
		return gale.Problem{
			Level: gale.Warning, Kind: Starting, Text: fmt.Sprintf("%s is starting, and has shown no progress in %s", name, formatDuration(expected)),
			Remedy: "Ask again. If it stays so, see why with gale logs NAME.",
		}, true
	case p == nil:
		return unknown(name + " has sent no figures")
	case ev.now.Sub(w.StatsAt) >= o.staleAfter():
		return unknown(fmt.Sprintf("the figures of %s are %s old", name, formatDuration(ev.now.Sub(w.StatsAt))))
	case w.Stats.NoCounters:
		return unknown(name + " lives, but has sent no counts")
	case !p.compared:
		return unknown(fmt.Sprintf("%s has been heard only once, and reports every %s", name, formatDuration(o.reportInterval())))
	}
	return gale.Problem{}, false
}

func (ev *evaluation) silenceProblem(w Worker) gale.Problem {
	text := fmt.Sprintf("the worker on %s has not been heard from for %s", w.Address, formatDuration(ev.now.Sub(w.AliveAt)))
	if w.AliveAt.IsZero() {
		text = fmt.Sprintf("the worker on %s does not report", w.Address)
	}
	if ev.latest.Shortfall != "" {
		text += "; " + ev.latest.Shortfall
	}
	return gale.Problem{
		Level: gale.Critical, Kind: Silent, Text: text,
		Remedy: "See that its host and supervisor run. Its tasks move only if another host has room, and gale rebalance NAME moves them at once.",
	}
}
