package task

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
)

// A result of state may replace an earlier one, as a window's new total does. So while one waits for
// its retry, the later ones of its component and key wait behind it. It leads them, until it passes or is given up.

// streak counts the tuples of one key that were given up in a row. The next that fails needs no new sign that the
// bolt works, unless another key has begun to fail since the last. So a key that always fails does not fill the queue.
type streak struct {
	length int
	since  int64
}

// orderKey returns "" for a tuple that may be overtaken. It names no sending task, since a restore may move the key to another.
func (f *failures) orderKey(t flow.Tuple) string {
	if f.exactlyOnce || !f.behindState[t.Stream()] {
		return ""
	}
	return string(t.AppendGroupingKey(binary.AppendUvarint(nil, uint64(t.Stream().Source.First))))
}

// waitsItsTurn parks the current tuple if an earlier one must go first.
func (f *failures) waitsItsTurn(in flow.Tuple) bool {
	key := f.orderKey(in)
	if _, led := f.queue.followers[key]; !led {
		return false
	}
	f.queue.follow(key, f.numbered(f.cursor.Postpone()))
	return true
}

// numbered notes a parked tuple's place, which a checkpoint keeps.
func (f *failures) numbered(parked flow.Tuple) flow.Tuple {
	if h := parked.RetryHistory(); h.Arrival == 0 {
		h.Arrival, h.Checkpoint = f.arrivals.Add(1), f.lastBarrier.Load()+1
		parked.SetRetryHistory(h)
	}
	return parked
}

// probe executes a leader's first followers in order, and reports whether one has passed. Nothing else can show that
// the bolt works, if they are all that it gets. Those before that one have just failed too, and must not follow it.
func (f *failures) probe(code topology.Bolt, key string, most int) (passed bool) {
	followers, began := f.queue.followers[key], flow.Now()
	for i := 0; i < min(most, len(followers)) && flow.Now()-began <= retryTurn && f.run.Context.Err() == nil; i++ {
		f.tryOutOfTurn(code, &followers[i])
		if followers[i].why != nil {
			continue
		}
		for range i {
			failed := f.queue.takeFollower(key)
			f.giveUp(failed.tuple, failed.why)
			f.out.SendAck(flow.Ack, failed.tuple)
		}
		f.queue.takeFollower(key)
		return true
	}
	return false
}

// tryOutOfTurn leaves the outcome in follower.why.
func (f *failures) tryOutOfTurn(code topology.Bolt, follower *retry) {
	parked, before := follower.tuple, f.effects()
	f.executing = true
	in := f.cursor.Retry(parked)
	follower.why = code.Execute(topology.Tuple(in), (*topology.Collector)(f.cursor))
	if follower.why != nil {
		if f.effects() != before && f.canRollBack {
			f.rollBackFor(in, follower.why)
		}
		follower.tuple = f.cursor.KeepForRetry()
	}
	f.cursor.Finish()
	f.executing = false
	f.out.SendAck(flow.Ack, parked)
}

// lead makes later tuples of a key wait. The task's goroutine alone changes the followers.
func (q *retryQueue) lead(key string) {
	if _, led := q.followers[key]; !led && key != "" {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.followers[key] = nil
	}
}

func (q *retryQueue) follow(key string, parked flow.Tuple) {
	r := newRetry(parked)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.followers[key], q.following, q.bytes = append(q.followers[key], r), q.following+1, q.bytes+r.bytes
}

func (q *retryQueue) takeFollower(key string) retry {
	q.mu.Lock()
	defer q.mu.Unlock()
	followers := q.followers[key]
	r := followers[0]
	followers[0], followers = retry{}, followers[1:]
	q.followers[key], q.following, q.bytes = followers, q.following-1, q.bytes-r.bytes
	return r
}

// promote follows the end of a leader.
func (q *retryQueue) promote(key string, s streak) {
	if len(q.followers[key]) > 0 {
		next := q.takeFollower(key)
		next.leads, next.streak, next.why = key, s, nil
		q.add(next)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.followers, key)
}

// condemn makes a key's leader a dead letter when it is next due, which is now.
func (q *retryQueue) condemn(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.IndexFunc(q.entries, func(r retry) bool { return r.leads == key })
	leader := q.entries[at]
	leader.hopeless, leader.due = true, min(q.entries[0].due, flow.Now())
	q.entries = slices.Insert(slices.Delete(q.entries, at, at+1), 0, leader)
}
