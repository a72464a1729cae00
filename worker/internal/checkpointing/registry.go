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

// roster is what the coordinator hears and tells outside of its goroutine.
type roster struct {
	graph *flow.Graph
	news  chan struct{}
	// epoch and lives are those of the run: each worker's process, by its lowest task.
	epoch int64
	lives map[int]int64

	mu       sync.Mutex
	assigned int64
	workers  []int
	statuses map[int]status
	wanted   gale.SavepointRequest
	stats    gale.CheckpointStats
}

// failure is the end of a run that needs no report: a task has made one, or a worker has gone.
type failure struct {
	cause   string
	damaged bool
}

func (f *failure) Error() string { return f.cause }

func (r *roster) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
	select {
	case r.news <- struct{}{}:
	default:
	}
}

// hear ignores a replaced worker, whose last note may come after its successor's first.
func (r *roster) hear(s status) {
	r.change(func() {
		if s.Epoch >= r.statuses[s.Task].Epoch {
			r.statuses[s.Task] = s
		}
	})
}

func (r *roster) request(s gale.SavepointRequest) { r.change(func() { r.wanted = s }) }

func (r *roster) assign(a gale.Assignment) {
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
	r.change(func() { r.assigned, r.workers = a.Epoch, workers })
}

// until calls done with mu held, at all news, until it returns true or an error.
func (r *roster) until(ctx context.Context, done func() (bool, error)) error {
	for {
		r.mu.Lock()
		ok, err := done()
		r.mu.Unlock()
		if ok || err != nil {
			return err
		}
		select {
		case <-r.news:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// allPresent reports whether every worker of the assignment has been heard from, and none is stopping. It needs mu.
func (r *roster) allPresent() bool {
	r.epoch, r.lives = r.assigned, map[int]int64{}
	for _, task := range r.workers {
		s, heard := r.statuses[task]
		if !heard || s.Epoch != r.epoch || s.Stopping {
			return false
		}
		r.lives[task] = s.Life
	}
	return len(r.workers) > 0
}

// any reports whether a worker of the run has said something. It needs mu.
func (r *roster) any(said func(status) bool) bool {
	for task := range r.lives {
		if said(r.statuses[task]) {
			return true
		}
	}
	return false
}

func isStopping(s status) bool { return s.Stopping }

func (r *roster) traits() (all Traits) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for task := range r.lives {
		all = all.with(r.statuses[task].Traits)
	}
	return all
}

// recall returns the highest numbers that the workers have seen: of a run, and of a complete checkpoint.
func (r *roster) recall() (run, complete int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.statuses {
		run, complete = max(run, s.Run), max(complete, s.Complete)
	}
	return run, complete
}

// watch waits for done, for as long as the run is sound.
func (r *roster) watch(ctx context.Context, run int64, done func() bool) error {
	return r.until(ctx, func() (bool, error) {
		if r.assigned != r.epoch {
			return false, &failure{cause: "the tasks were reassigned"}
		}
		for task, life := range r.lives {
			if s := r.statuses[task]; s.Life != life {
				return false, &failure{cause: "a worker has restarted"}
			} else if s.Run == run && s.Failure != "" {
				return false, &failure{s.Failure, s.Damaged}
			}
		}
		return done(), nil
	})
}

// all needs mu.
func (r *roster) all(run int64, reached func(status) bool) bool {
	for task := range r.lives {
		if s := r.statuses[task]; s.Run != run || !reached(s) {
			return false
		}
	}
	return true
}

// await waits until every worker has reached a point. What they said then is in parts.
func (r *roster) await(ctx context.Context, run int64, reached func(status) bool) (parts []checkpoint.TaskSnapshot, err error) {
	err = r.watch(ctx, run, func() bool {
		if !r.all(run, reached) {
			return false
		}
		for task := range r.lives {
			parts = append(parts, r.statuses[task].Parts...)
		}
		return true
	})
	slices.SortFunc(parts, func(a, b checkpoint.TaskSnapshot) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Index, b.Index))
	})
	return parts, err
}

// advances needs mu.
func (r *roster) advances() (sum int64) {
	for task := range r.lives {
		sum += r.statuses[task].Advances
	}
	return sum
}

// hasOpenRequest needs mu.
func (r *roster) hasOpenRequest() bool {
	return r.wanted.Label != "" && (r.stats.Savepoint == nil || r.stats.Savepoint.Label != r.wanted.Label)
}

// mayCommit is false after a savepoint that was to be the last, for as long as its request stands. It needs mu.
func (r *roster) mayCommit() bool {
	return !r.wanted.Last || r.wanted.Label == "" || r.hasOpenRequest() || r.stats.Savepoint.Error != ""
}

func (r *roster) openRequest() *gale.SavepointRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasOpenRequest() {
		return nil
	}
	return new(r.wanted)
}

func (r *roster) snapshot() *gale.CheckpointStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return new(r.stats)
}
