package task

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
)

// Retries in order
//
// A result from a stateful bolt may replace an earlier one, as a window's new total does. If the earlier one were
// retried after the later one, it would overwrite it. So a tuple that waits for its retry blocks its key: the later
// tuples of the same component and key wait behind it. That tuple is the key's head, until it succeeds or is given
// up. The next waiting tuple then becomes the head.

// streak counts the tuples of one key that were given up in a row. The next one that fails needs no new proof that
// the bolt works, unless another key has begun to fail meanwhile. So a key that always fails does not fill the queue.
type streak struct {
	length int
	since  int64
}

// orderKey returns "" for a tuple that may be overtaken. The key names no sending task, since a restore may move it
// to another.
func (f *failureHandler) orderKey(t flow.Tuple) string {
	if f.exactlyOnce || !f.behindState[t.Stream()] {
		return ""
	}
	return string(t.AppendGroupingKey(binary.AppendUvarint(nil, uint64(t.Stream().Source.First))))
}

// parkIfBlocked parks the current tuple if its key is blocked, and reports whether it did.
func (f *failureHandler) parkIfBlocked(in flow.Tuple) bool {
	key := f.orderKey(in)
	if _, blocked := f.queue.waiting[key]; !blocked {
		return false
	}
	f.queue.addWaiting(key, f.assignArrival(f.cursor.Postpone()))
	return true
}

// assignArrival gives a parked tuple its place in the order of arrival, which a checkpoint preserves.
func (f *failureHandler) assignArrival(parked flow.Tuple) flow.Tuple {
	if h := parked.RetryHistory(); h.Arrival == 0 {
		h.Arrival, h.Checkpoint = f.arrivals.Add(1), f.lastBarrier.Load()+1
		parked.SetRetryHistory(h)
	}
	return parked
}

// probe executes the first tuples that wait behind a head, in order, until one succeeds, and reports whether one did.
// If that key is all that the bolt gets, nothing else can show that it works. The tuples ahead of the one that
// succeeded are given up, since they must not take effect after it.
func (f *failureHandler) probe(code topology.Bolt, key string, most int) (passed bool) {
	waiting, began := f.queue.waiting[key], flow.Now()
	for i := 0; i < min(most, len(waiting)) && flow.Now()-began <= retryTimeSlice && f.attempt.Context.Err() == nil; i++ {
		f.tryOutOfTurn(code, &waiting[i])
		if waiting[i].why != nil {
			continue
		}
		for range i {
			failed := f.queue.takeWaiting(key)
			f.giveUp(failed.tuple, failed.why)
			f.out.SendAck(flow.Ack, failed.tuple)
		}
		f.queue.takeWaiting(key)
		return true
	}
	return false
}

// tryOutOfTurn executes a waiting tuple, and leaves the outcome in its field why.
func (f *failureHandler) tryOutOfTurn(code topology.Bolt, waiter *retry) {
	parked, before := waiter.tuple, f.effects()
	f.executing = true
	in := f.cursor.Retry(parked)
	waiter.why = code.Execute(topology.Tuple(in), (*topology.Collector)(f.cursor))
	if waiter.why != nil {
		if f.effects() != before && f.canRollBack {
			f.rollBackFor(in, waiter.why)
		}
		waiter.tuple = f.cursor.KeepForRetry()
	}
	f.cursor.Finish()
	f.executing = false
	f.out.SendAck(flow.Ack, parked)
}

// blockKey makes the later tuples of a key wait. Only the task's goroutine changes waiting, so it may read that
// without the lock.
func (q *retryQueue) blockKey(key string) {
	if _, blocked := q.waiting[key]; !blocked && key != "" {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiting[key] = nil
	}
}

func (q *retryQueue) addWaiting(key string, parked flow.Tuple) {
	r := newRetry(parked)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting[key] = append(q.waiting[key], r)
	q.waitingCount++
	q.bytes += r.bytes
}

func (q *retryQueue) takeWaiting(key string) retry {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting[key]
	r := waiting[0]
	waiting[0], waiting = retry{}, waiting[1:]
	q.waiting[key] = waiting
	q.waitingCount--
	q.bytes -= r.bytes
	return r
}

// promote makes the next waiting tuple the head of its key, or unblocks the key if none waits.
func (q *retryQueue) promote(key string, s streak) {
	if len(q.waiting[key]) > 0 {
		next := q.takeWaiting(key)
		next.blocksKey = key
		next.streak = s
		next.why = nil
		q.add(next)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.waiting, key)
}

// markHeadPoison moves a key's head to the front of the queue, where it becomes a dead letter.
func (q *retryQueue) markHeadPoison(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.IndexFunc(q.entries, func(r retry) bool { return r.blocksKey == key })
	head := q.entries[at]
	head.isPoison, head.due = true, min(q.entries[0].due, flow.Now())
	q.entries = slices.Insert(slices.Delete(q.entries, at, at+1), 0, head)
}
