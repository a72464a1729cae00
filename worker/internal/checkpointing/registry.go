package checkpointing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/thrift/gale"
)

// registry has the latest status of each worker, and all else that the coordinator shares with other goroutines.
// Those change it through update, and the coordinator's goroutine waits for conditions on it.
type registry struct {
	graph   *flow.Graph
	changed chan struct{}
	// epoch and processes belong to the coordinator's goroutine, and describe the current attempt. processes has the
	// process id of each worker that takes part, by the worker's lowest task.
	epoch     int64
	processes map[int]int64

	mu          sync.Mutex
	latestEpoch int64
	// workers has the lowest task of each worker in the assignment of latestEpoch.
	workers   []int
	statuses  map[int]status
	savepoint gale.SavepointRequest
	stats     gale.CheckpointStats
}

// attemptFailure ends an attempt, and needs no error report from the coordinator: a task has made one already, or a
// worker has gone.
type attemptFailure struct {
	cause   string
	damaged bool
}

func (f *attemptFailure) Error() string { return f.cause }

// update calls f with mu held, and wakes the coordinator.
func (r *registry) update(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// handleStatus ignores a worker that was replaced, whose last status may arrive after its successor's first.
func (r *registry) handleStatus(s status) {
	r.update(func() {
		if s.Epoch >= r.statuses[s.Task].Epoch {
			r.statuses[s.Task] = s
		}
	})
}

func (r *registry) assign(a gale.Assignment) {
	var workers []int
	for _, slot := range a.Slots {
		lowest := math.MaxInt
		for _, e := range slot.Executors {
			if r.graph.ComponentOf(int(e.First)) != nil {
				lowest = min(lowest, int(e.First))
			}
		}
		if lowest != math.MaxInt {
			workers = append(workers, lowest)
		}
	}
	r.update(func() { r.latestEpoch, r.workers = a.Epoch, workers })
}

// waitUntil calls done with mu held, at once and after each update, until it returns true or an error.
func (r *registry) waitUntil(ctx context.Context, done func() (bool, error)) error {
	for {
		r.mu.Lock()
		ok, err := done()
		r.mu.Unlock()
		if ok || err != nil {
			return err
		}
		select {
		case <-r.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryAdmitWorkers makes the workers of the latest assignment those of the next attempt. It reports false if one of
// them has sent no status for that assignment, or is stopping. The caller holds mu.
func (r *registry) tryAdmitWorkers() bool {
	r.epoch, r.processes = r.latestEpoch, map[int]int64{}
	for _, task := range r.workers {
		s, heard := r.statuses[task]
		if !heard || s.Epoch != r.epoch || s.Stopping {
			return false
		}
		r.processes[task] = s.Process
	}
	return len(r.workers) > 0
}

// any reports whether the status of any worker of the attempt matches. The caller holds mu.
func (r *registry) any(matches func(status) bool) bool {
	for task := range r.processes {
		if matches(r.statuses[task]) {
			return true
		}
	}
	return false
}

func isStopping(s status) bool { return s.Stopping }

func (r *registry) traits() (all Traits) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for task := range r.processes {
		all = all.with(r.statuses[task].Traits)
	}
	return all
}

// highestSeen returns the highest attempt and the highest complete checkpoint that any worker knows of.
func (r *registry) highestSeen() (attempt, complete int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.statuses {
		attempt, complete = max(attempt, s.Attempt), max(complete, s.Complete)
	}
	return attempt, complete
}

// waitInAttempt is waitUntil for the time of one attempt. It returns an attemptFailure as soon as the assignment
// changes, a worker restarts, or a worker reports that the attempt has failed.
func (r *registry) waitInAttempt(ctx context.Context, attempt int64, done func() bool) error {
	return r.waitUntil(ctx, func() (bool, error) {
		if r.latestEpoch != r.epoch {
			return false, &attemptFailure{cause: "the tasks were reassigned"}
		}
		for task, process := range r.processes {
			if s := r.statuses[task]; s.Process != process {
				return false, &attemptFailure{cause: "a worker has restarted"}
			} else if s.Attempt == attempt && s.Failure != "" {
				return false, &attemptFailure{s.Failure, s.Damaged}
			}
		}
		return done(), nil
	})
}

// all reports whether every worker has reached a point in this attempt. A status from another attempt does not count.
// The caller holds mu.
func (r *registry) all(attempt int64, reached func(status) bool) bool {
	for task := range r.processes {
		if s := r.statuses[task]; s.Attempt != attempt || !reached(s) {
			return false
		}
	}
	return true
}

// awaitAllReached waits until every worker has reached a point, and returns the snapshots in their statuses at that
// moment, sorted by component and task.
func (r *registry) awaitAllReached(ctx context.Context, attempt int64, reached func(status) bool) (snapshots []checkpoint.TaskSnapshot, err error) {
	err = r.waitInAttempt(ctx, attempt, func() bool {
		if !r.all(attempt, reached) {
			return false
		}
		for task := range r.processes {
			snapshots = append(snapshots, r.statuses[task].Snapshots...)
		}
		return true
	})
	slices.SortFunc(snapshots, func(a, b checkpoint.TaskSnapshot) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Index, b.Index))
	})
	return snapshots, err
}

// totalAdvances changes whenever a barrier has come nearer in any worker. The caller holds mu.
func (r *registry) totalAdvances() (sum int64) {
	for task := range r.processes {
		sum += r.statuses[task].Advances
	}
	return sum
}

func (r *registry) copyStats() *gale.CheckpointStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return new(r.stats)
}
