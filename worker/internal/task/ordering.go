package task

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/topology"
)

// A result of state may replace an earlier one, as a window's new total does. So while one waits for
// its retry, the later ones of its sender and key wait behind it. It leads them, until it passes or is given up.

// orderKey returns "" for a tuple that may be overtaken.
func (f *failures) orderKey(t flow.Tuple) string {
	if f.exactlyOnce || !f.behindState[t.Stream()] {
		return ""
	}
	return string(t.AppendGroupingKey(binary.AppendUvarint(nil, uint64(t.From()))))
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
	if h := parked.History(); h.Arrival == 0 {
		h.Arrival, h.Checkpoint = f.arrivals.Add(1), f.lastBarrier.Load()+1
		parked.SetHistory(h)
	}
	return parked
}

// probe executes one of a leader's followers, each in turn, and reports whether it has passed.
// Nothing else can show that the bolt works, if they are all that it gets.
func (f *failures) probe(code topology.Bolt, key string) (passed bool) {
	followers := f.queue.followers[key]
	if len(followers) == 0 {
		return false
	}
	f.probes++
	at, before := f.probes%len(followers), f.effects()
	follower := followers[at].tuple
	f.executing = true
	in := f.cursor.Retry(follower)
	err := code.Execute(topology.Tuple(in), (*topology.Collector)(f.cursor))
	switch {
	case err == nil:
		f.queue.removeFollower(key, at)
	case f.effects() != before && f.canRollBack:
		f.rollBackFor(in, err)
		fallthrough
	default:
		followers[at].tuple = f.cursor.Park()
	}
	f.cursor.Finish()
	f.executing = false
	f.out.Settle(flow.Ack, follower)
	return err == nil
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

func (q *retryQueue) removeFollower(key string, at int) retry {
	q.mu.Lock()
	defer q.mu.Unlock()
	followers := q.followers[key]
	r := followers[at]
	if at == 0 {
		followers[0], followers = retry{}, followers[1:]
	} else {
		followers = slices.Delete(followers, at, at+1)
	}
	q.followers[key], q.following, q.bytes = followers, q.following-1, q.bytes-r.bytes
	return r
}

// promote follows the end of a leader.
func (q *retryQueue) promote(key string) {
	if len(q.followers[key]) > 0 {
		next := q.removeFollower(key, 0)
		next.leads = key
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
