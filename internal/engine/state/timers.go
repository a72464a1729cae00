package state

import "github.com/gale/gale/internal/engine/instant"

// SetDue sets the deadline of an entry that came from Edit, or clears it if due is 0.
func (t *Table[V]) SetDue(e *Entry[V], due instant.T) {
	e.queued = e.queued && e.due != 0 && due >= e.due
	e.due = due
	if t.passive {
		return
	}
	t.store.latest[t.domain] = max(t.store.latest[t.domain], due)
	if due != 0 && (e.timerAt == 0 || due < e.timerAt) {
		e.timerAt = due
		t.timers.push(timer{due, e.id})
		if len(t.timers) > 2*t.index.len+slabSize {
			t.dropStaleTimers()
		}
	}
}

func (t *Table[V]) dropStaleTimers() {
	t.timers = t.timers[:0]
	for e := range t.live {
		if e.timerAt != 0 {
			t.timers.push(timer{e.timerAt, e.id})
		}
	}
}

func (t *Table[V]) nextTimer() (next instant.T) {
	if len(t.timers) > 0 {
		next = t.timers[0].at
	}
	if r := t.deadlines.Head(); r != nil {
		next = instant.Earlier(next, instant.T(r.Order))
	}
	return next
}

// expire fires the timers that are due by now, the earliest first.
func (t *Table[V]) expire(now instant.T) error {
	for next := t.nextTimer(); next != 0 && next <= now; next = t.nextTimer() {
		if len(t.timers) == 0 || t.timers[0].at > next {
			t.fetchDue(now)
			continue
		}
		if err := t.fireSome(next); err != nil {
			return err
		}
		t.store.EvictIfFull()
	}
	return nil
}

// fireSome fires a few of the timers at the earliest time. It takes them together, so that their cache misses overlap.
func (t *Table[V]) fireSome(at instant.T) error {
	var room [16]*Entry[V]
	entries := room[:0]
	for len(entries) < len(room) && len(t.timers) > 0 && t.timers[0].at == at {
		entries = append(entries, t.at(t.timers.pop().id))
	}
	for _, e := range entries {
		t.store.batch.loaded += e.order
	}
	// A callback that ranges over spilled state must not evict the other entries.
	t.pinned = true
	defer func() { t.pinned = false }()
	for _, e := range entries {
		if e.timerAt != at {
			continue
		}
		t.copyBeforeUse(e)
		e.timerAt = 0
		if e.due != at {
			t.SetDue(e, e.due)
			continue
		}
		e.due = 0
		t.dirty.set(e.id)
		if err := t.expired(e, at); err != nil {
			return err
		}
	}
	return nil
}

type timer struct {
	at instant.T
	id uint32
}

// timerHeap has the earliest timer first. Timers are not removed from it: one whose time differs from its entry's
// timerAt is stale, and is skipped. Package heap would allocate for each timer.
type timerHeap []timer

func (h *timerHeap) push(t timer) {
	*h = append(*h, t)
	timers, at := *h, len(*h)-1
	for ; at > 0 && timers[(at-1)/2].at > t.at; at = (at - 1) / 2 {
		timers[at] = timers[(at-1)/2]
	}
	timers[at] = t
}

func (h *timerHeap) pop() timer {
	timers := *h
	first, last, at := timers[0], timers[len(timers)-1], 0
	*h = timers[:len(timers)-1]
	for child := 1; child < len(*h); at, child = child, 2*child+1 {
		if child+1 < len(*h) && timers[child+1].at < timers[child].at {
			child++
		}
		if timers[child].at >= last.at {
			break
		}
		timers[at] = timers[child]
	}
	timers[at] = last
	return first
}
