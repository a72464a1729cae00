package task

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
)

// tupleBackoff is used without jitter, so that tuples which fail together are executed again in their order.
var tupleBackoff = backoff.Exponential{Min: 100 * time.Millisecond, Max: 5 * time.Second}

const (
	// The bolt takes no more input while this much waits for a retry.
	maxRetries, maxRetryBytes = 10_000, 64 << 20
)

// retry is a parked tuple. If isPoison is set, it becomes a dead letter when it is due.
type retry struct {
	tuple    flow.Tuple
	due      int64
	why      error
	isPoison bool
	// blocksKey is the key whose later tuples wait behind this one, or "".
	blocksKey string
	streak    streak
	origin    flow.Origin
	bytes     int
}

func newRetry(parked flow.Tuple) retry {
	r := retry{tuple: parked, due: flow.Now(), origin: flow.Origin{Time: parked.Time(), Checkpoint: max(parked.RetryHistory().Checkpoint, 1)}}
	for _, v := range parked.Values() {
		r.bytes += v.Size()
	}
	return r
}

// retryQueue has the tuples that wait to be executed again, by due time. Any goroutine may add one.
type retryQueue struct {
	mu      sync.Mutex
	entries []retry
	// waiting has an entry for each blocked key, with the tuples that wait behind its head. waitingCount counts
	// those.
	waiting             map[string][]retry
	waitingCount, bytes int
}

func (q *retryQueue) add(r retry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at, _ := slices.BinarySearchFunc(q.entries, r, func(a, b retry) int { return cmp.Or(cmp.Compare(a.due, b.due), -1) })
	q.entries, q.bytes = slices.Insert(q.entries, at, r), q.bytes+r.bytes
}

func (q *retryQueue) takeDue(now int64) (r retry, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 || q.entries[0].due > now {
		return r, false
	}
	r, q.entries[0] = q.entries[0], retry{}
	q.entries, q.bytes = q.entries[1:], q.bytes-r.bytes
	return r, true
}

// next returns when the first retry is due.
func (q *retryQueue) next() (due int64, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		return 0, false
	}
	return q.entries[0].due, true
}

func (q *retryQueue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.entries) + q.waitingCount
}

// exceeds reports whether the queue has reached a multiple of its limits.
func (q *retryQueue) exceeds(times int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.entries)+q.waitingCount >= times*maxRetries || q.bytes >= times*maxRetryBytes
}

// earliest returns the earliest origin of all queued and waiting tuples.
func (q *retryQueue) earliest() (earliest flow.Origin) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.entries {
		earliest = earliest.Earlier(r.origin)
	}
	for _, waiting := range q.waiting {
		for _, r := range waiting {
			earliest = earliest.Earlier(r.origin)
		}
	}
	return earliest
}
