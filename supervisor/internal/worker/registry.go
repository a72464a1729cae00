package worker

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/localdir"
)

// Registry is the set of this host's workers, by id. It is safe for concurrent use.
type Registry struct {
	dir  localdir.Dir
	code *code.Cache
	log  *slog.Logger

	// mu guards the fields below. No other lock is taken while it is held.
	mu      sync.Mutex
	workers map[string]*Worker
	serial  int64
}

// NewRegistry returns an empty registry.
func NewRegistry(dir localdir.Dir, cache *code.Cache, log *slog.Logger) *Registry {
	return &Registry{dir: dir, code: cache, log: log, workers: map[string]*Worker{}}
}

// Add registers a worker, and keeps its topology in the code cache until Remove.
// From now on the worker is reported to Nimbus, and its calls are answered.
func (r *Registry) Add(id string, record Record, owner func() (*account.Account, error)) *Worker {
	w := &Worker{
		ID:          id,
		Dir:         r.dir.Worker(id),
		Port:        record.Port,
		Log:         r.log.With("topology", record.Work.ID, "port", record.Port),
		Owner:       owner,
		releaseCode: r.code.Hold(record.Work),
		record:      record,
		changed:     make(chan struct{}),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers[id] = w
	r.serial = max(r.serial, record.Incarnation)
	return w
}

// Remove unregisters a worker that has ended, or that could not start. It deletes no files.
func (r *Registry) Remove(w *Worker) {
	r.mu.Lock()
	delete(r.workers, w.ID)
	r.mu.Unlock()
	w.markRemoved()
	w.releaseCode()
}

// Get returns the worker with this id, or nil.
func (r *Registry) Get(id string) *Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workers[id]
}

// All returns the workers, in no particular order.
func (r *Registry) All() []*Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.workers))
}

// NextSerial returns a number that is higher than every earlier one, and than every registered
// worker's incarnation. It follows the clock, so that it also rises across the supervisor's restarts.
func (r *Registry) NextSerial() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serial = max(r.serial+1, time.Now().UnixMilli())
	return r.serial
}
