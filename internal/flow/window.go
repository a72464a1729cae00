package flow

import "sync/atomic"

// Cost is an amount of credit.
type Cost struct{ Tuples, Bytes int64 }

// Plus returns the sum of two costs.
func (c Cost) Plus(d Cost) Cost { return Cost{c.Tuples + d.Tuples, c.Bytes + d.Bytes} }

// Minus returns the difference of two costs.
func (c Cost) Minus(d Cost) Cost { return Cost{c.Tuples - d.Tuples, c.Bytes - d.Bytes} }

// Lender takes back the credit of a batch that was consumed or lost.
type Lender interface {
	Return(Cost)
}

const (
	// An inbox's room is split among its senders, within these bounds for each.
	inboxBytes                       = 16 << 20
	minWindowTuples, maxWindowTuples = 64, 8192
	minWindowBytes, maxWindowBytes   = 64 << 10, 4 << 20
	// cycleBytes bounds the overflow from one task to another against a cycle's direction.
	cycleBytes = 64 << 20
)

// window is the credit of one sender with one destination task. A batch is
// always delivered at once and may overdraw it. The sender waits before it
// begins the next, so a flush never blocks.
type window struct {
	tuples, bytes atomic.Int64
	limit         Cost
	// sent counts the tuples of the current run.
	sent    atomic.Int64
	awaited atomic.Bool
	sender  *Links
}

func windowLimit(inboxTuples, senders int) Cost {
	return Cost{
		Tuples: int64(min(max(inboxTuples/senders, min(minWindowTuples, inboxTuples), 1), maxWindowTuples)),
		Bytes:  int64(min(max(inboxBytes/senders, minWindowBytes), maxWindowBytes)),
	}
}

func (w *window) borrow(c Cost) {
	w.tuples.Add(c.Tuples)
	w.bytes.Add(c.Bytes)
}

// Return implements Lender.
func (w *window) Return(c Cost) {
	w.borrow(Cost{}.Minus(c))
	if w.awaited.Load() && w.halfEmpty() && w.awaited.Swap(false) {
		w.sender.bell.Nudge()
		w.sender.sharedBell.Nudge()
	}
}

func (w *window) hasRoom() bool {
	return w.tuples.Load() < w.limit.Tuples && w.bytes.Load() < w.limit.Bytes
}

func (w *window) overdrawnTwice() bool {
	return w.tuples.Load()/2 >= w.limit.Tuples || w.bytes.Load()/2 >= w.limit.Bytes
}

// halfEmpty is when a sender resumes, so that it is woken for many batches and not for each.
func (w *window) halfEmpty() bool {
	return w.tuples.Load() <= w.limit.Tuples/2 && w.bytes.Load() <= w.limit.Bytes/2
}

// mustWait reports whether a paused sender stays paused. If so, its bells are nudged when that ends.
func (w *window) mustWait() bool {
	w.awaited.Store(true)
	return !w.halfEmpty()
}
