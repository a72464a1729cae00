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

// registry is what the coordinator hears and tells outside of its goroutine.
type registry struct {
	graph   *flow.Graph
	changed chan struct{}
	// epoch and lives are those of the run: each worker's process, by its lowest task.
	epoch     int64
	processes map[int]int64

	mu          sync.Mutex
	latestEpoch int64
	workers     []int
	statuses    map[int]status
	savepoint   gale.SavepointRequest
	stats       gale.CheckpointStats
}

// attemptFailure is the end of a run that needs no report: a task has made one, or a worker has gone.
type attemptFailure struct {
	cause   string
	damaged bool
}

func (f *attemptFailure) Error() string { return f.cause }

func (r *registry) update(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// handleStatus ignores a replaced worker, whose last note may come after its successor's first.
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

// waitUntil calls done with mu held, at all news, until it returns true or an error.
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

// tryAdmitWorkers reports whether every worker of the assignment has been heard from, and none is stopping. It needs mu.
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

// any reports whether a worker of the run has said something. It needs mu.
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

// highestSeen returns the highest numbers that the workers have seen: of a run, and of a complete checkpoint.
func (r *registry) highestSeen() (attempt, complete int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.statuses {
		attempt, complete = max(attempt, s.Attempt), max(complete, s.Complete)
	}
	return attempt, complete
}

// waitInAttempt waits for done, for as long as the run is sound.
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

// all needs mu.
func (r *registry) all(attempt int64, reached func(status) bool) bool {
	for task := range r.processes {
		if s := r.statuses[task]; s.Attempt != attempt || !reached(s) {
			return false
		}
	}
	return true
}

// awaitAllReached waits until every worker has reached a point. What they said then is in parts.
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

// totalAdvances needs mu.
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
