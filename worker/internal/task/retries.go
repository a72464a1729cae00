package task

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/flow"
)

const (
	// The wait before a retry doubles with each failure.
	firstRetry, lastRetry = 100 * time.Millisecond, 5 * time.Second
	// The bolt takes no more input while this much waits for a retry.
	maxRetries, maxRetryBytes = 10_000, 64 << 20
)

// retry is a parked tuple. One that is hopeless becomes a dead letter when it is due.
type retry struct {
	tuple    flow.Tuple
	due      int64
	why      error
	hopeless bool
	origin   flow.Origin
}

func (r retry) size() (bytes int) {
	for _, v := range r.tuple.Values() {
		bytes += v.Size()
	}
	return bytes
}

// retryQueue has the tuples that wait to be executed again, by due time. Any goroutine may add one.
type retryQueue struct {
	mu      sync.Mutex
	entries []retry
	bytes   int
}

func (q *retryQueue) add(r retry) {
	r.origin = flow.Origin{Time: r.tuple.Time(), Checkpoint: max(r.tuple.History().Checkpoint, 1)}
	q.mu.Lock()
	defer q.mu.Unlock()
	at, _ := slices.BinarySearchFunc(q.entries, r, func(a, b retry) int { return cmp.Or(cmp.Compare(a.due, b.due), -1) })
	q.entries, q.bytes = slices.Insert(q.entries, at, r), q.bytes+r.size()
}

func (q *retryQueue) takeDue(now int64) (r retry, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 || q.entries[0].due > now {
		return r, false
	}
	r, q.entries[0] = q.entries[0], retry{}
	q.entries, q.bytes = q.entries[1:], q.bytes-r.size()
	return r, true
}

// next returns when the first is due.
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
	return len(q.entries)
}

func (q *retryQueue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.entries) >= maxRetries || q.bytes >= maxRetryBytes
}

// earliest returns the earliest origin of any.
func (q *retryQueue) earliest() (earliest flow.Origin) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.entries {
		earliest = earliest.Earlier(r.origin)
	}
	return earliest
}
