// Package rollout decides the steps of a rolling update. It does no I/O and reads no clock. Start at [Advance].
//
// An update switches a few workers at a time to the new code, and watches them until each has run for the settle
// time. A failure of a watched worker halts the update. An update that was limited to some workers pauses after
// them.
package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

const defaultSettleSecs = 10

// Begin returns an update that has replaced no worker yet. The caller must set its From.
func Begin(top cluster.Topology, pace gale.Pace, first gale.Selection) (cluster.Update, error) {
	if pace.SettleSecs == nil {
		pace.SettleSecs = new(int32(defaultSettleSecs))
	}
	if pace.Step < 0 || *pace.SettleSecs < 0 {
		return cluster.Update{}, fmt.Errorf("neither the step, %d, nor the time to settle, %d, may be negative", pace.Step, *pace.SettleSecs)
	}
	if pace.Step == 0 {
		// Each restart of a worker rolls the whole topology back to its checkpoint, so a topology with checkpoints
		// replaces all workers in one step.
		pace.Step = 1
		if top.Record.TakesCheckpoints() {
			pace.Step = model.MaxTasks
		}
	}
	top.Record.Update = &cluster.Update{Pace: pace}
	return Resume(top, first)
}

// Resume returns a topology's update, set to continue with the selected workers. A worker that has halted the
// update is no longer watched.
func Resume(top cluster.Topology, next gale.Selection) (_ cluster.Update, err error) {
	u := *top.Record.Update
	if u.Phase == gale.UpdateDone {
		return u, nil
	}
	if u.Phase == gale.UpdateHalted {
		u.Watched = nil
	}
	u.Phase, u.Reason = gale.UpdateRolling, ""
	u.Queue, err = selectWorkers(top, next)
	return u, err
}

// remaining returns the workers that have not been switched.
func remaining(top cluster.Topology) (workers []int32) {
	for _, slot := range top.Assignment.Slots {
		if top.Record.UpdatePending() && !slices.Contains(top.Record.Update.Switched, cluster.FirstTask(slot)) {
			workers = append(workers, cluster.FirstTask(slot))
		}
	}
	return workers
}

// selectWorkers returns the workers to replace before the next pause. An empty result means all of them.
func selectWorkers(top cluster.Topology, s gale.Selection) (queue []int32, _ error) {
	slots := top.Assignment.Slots
	switch {
	case len(s.Workers) > 0:
		for _, address := range s.Workers {
			i := slices.IndexFunc(slots, func(slot gale.Slot) bool { return addressOf(slot) == address })
			if i < 0 {
				return nil, fmt.Errorf("topology %q has no worker at %.300q", top.Base.Name, address)
			}
			queue = append(queue, cluster.FirstTask(slots[i]))
		}
	case s.Component != "":
		for _, slot := range slots {
			if slices.ContainsFunc(slot.Executors, func(e model.Executor) bool { return model.ComponentOf(top.Record.Tasks, e.First) == s.Component }) {
				queue = append(queue, cluster.FirstTask(slot))
			}
		}
		if queue == nil {
			return nil, fmt.Errorf("no worker of %q runs a component %.300q", top.Base.Name, s.Component)
		}
	case s.Count > 0:
		queue = remaining(top)
		queue = queue[:min(len(queue), int(s.Count))]
	}
	return queue, nil
}

func addressOf(slot gale.Slot) string { return fmt.Sprintf("%s:%d", slot.Host, slot.Port) }

// Reverse returns the rollback of a topology's update. The caller must set its From. The workers that the update
// never reached keep running, and those that it was watching are replaced first.
func Reverse(top cluster.Topology) cluster.Update {
	u := top.Record.Update
	// The old code is known to work, so a worker only has to start.
	pace := gale.Pace{Step: u.Pace.Step, SettleSecs: new(int32(0))}
	return cluster.Update{Phase: gale.UpdateRolling, Back: true, Pace: pace, Switched: append(remaining(top), u.Watched...), Watched: u.Watched}
}

// WorkerStatus is what is known of a worker.
type WorkerStatus struct {
	// Stats is nil until it has started.
	Stats *gale.WorkerStats
	// Exit says how its last process ended, if one has.
	Exit string
	// Waited is the time for which it has been expected.
	Waited time.Duration
}

// evaluate returns why a new worker has failed, or else whether it has proved healthy.
func (s WorkerStatus) evaluate(settle, launch time.Duration) (failure string, healthy bool) {
	if s.Exit != "" {
		return s.Exit, false
	}
	if s.Stats != nil {
		for _, task := range s.Stats.Tasks {
			if task.Restarts > 0 {
				return fmt.Sprintf("has a task of %q that crashed", task.Component), false
			}
		}
		if time.Duration(s.Stats.UptimeSecs)*time.Second >= settle {
			return "", true
		}
	}
	if s.Waited > launch+settle {
		return fmt.Sprintf("has not come up within %v", launch), false
	}
	return "", false
}

// Advance returns the next state of an update that is rolling. launch is the time that a worker has to start, and
// statusOf takes the index of a slot.
func Advance(top cluster.Topology, launch time.Duration, statusOf func(slot int) WorkerStatus) (_ cluster.Update, changed bool) {
	u, waiting := *top.Record.Update, false
	for i, slot := range top.Assignment.Slots {
		if !slices.Contains(u.Watched, cluster.FirstTask(slot)) {
			continue
		}
		if slot.CodeVersion != top.Record.CodeVersion {
			waiting = true
			continue
		}
		failure, healthy := statusOf(i).evaluate(time.Duration(*u.Pace.SettleSecs)*time.Second, launch)
		if failure != "" && !u.Back {
			u.Phase, u.Reason = gale.UpdateHalted, fmt.Sprintf("the new worker on %s %s", addressOf(slot), failure)
			return u, true
		}
		waiting = waiting || failure == "" && !healthy
	}
	if waiting {
		return u, false
	}
	rest := remaining(top)
	next := slices.DeleteFunc(slices.Clone(rest), func(worker int32) bool { return len(u.Queue) > 0 && !slices.Contains(u.Queue, worker) })
	u.Watched = next[:min(len(next), int(u.Pace.Step))]
	u.Switched = slices.Concat(u.Switched, u.Watched)
	if len(rest) == 0 {
		u.Phase, u.Switched, u.Queue = gale.UpdateDone, nil, nil
	} else if len(next) == 0 {
		u.Phase = gale.UpdatePaused
	}
	return u, true
}

// Status describes a topology's update.
func Status(top cluster.Topology) gale.UpdateStatus {
	u, workers := top.Record.Update, len(top.Assignment.Slots)
	return gale.UpdateStatus{Phase: u.Phase, Back: u.Back, Reason: u.Reason, Workers: int32(workers), Replaced: int32(max(workers-len(remaining(top))-len(u.Watched), 0))}
}

// Notice returns the scheduling status of a topology whose update is pending, and else "".
func Notice(top cluster.Topology) string {
	if !top.Record.UpdatePending() {
		return ""
	}
	s := Status(top)
	notice := fmt.Sprintf("the update is %s, with %d of %d workers replaced", s.Phase, s.Replaced, s.Workers)
	if s.Reason != "" {
		notice += ": " + s.Reason
	}
	return notice
}
