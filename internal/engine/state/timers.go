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
		t.timers.push(due, e.id)
		if t.timers.len > 2*t.index.len+slabSize {
			t.dropStaleTimers()
		}
	}
}

func (t *Table[V]) dropStaleTimers() {
	t.timers = timerQueue{heap: t.timers.heap[:0], links: t.timers.links[:0]}
	for e := range t.live {
		if e.timerAt != 0 {
			t.timers.push(e.timerAt, e.id)
		}
	}
}

func (t *Table[V]) nextTimer() instant.T {
	next := t.timers.earliest()
	if r := t.deadlines.Head(); r != nil {
		next = instant.Earlier(next, instant.T(r.Order))
	}
	return next
}

// expire fires the timers that are due by now, the earliest first.
func (t *Table[V]) expire(now instant.T) error {
	for next := t.nextTimer(); next != 0 && next <= now; next = t.nextTimer() {
		if t.timers.earliest() != next {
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
	for len(entries) < len(room) && t.timers.earliest() == at {
		entries = append(entries, t.at(t.timers.pop()))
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
