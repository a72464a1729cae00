package flow

import (
	"math"
	"sync/atomic"
)

// Cost is an amount of credit.
type Cost struct{ Tuples, Bytes int64 }

// Plus returns the sum of two costs.
func (c Cost) Plus(d Cost) Cost { return Cost{c.Tuples + d.Tuples, c.Bytes + d.Bytes} }

// Minus returns the difference of two costs.
func (c Cost) Minus(d Cost) Cost { return Cost{c.Tuples - d.Tuples, c.Bytes - d.Bytes} }

// CreditReturner takes back the credit of a batch that was consumed or lost.
type CreditReturner interface {
	Return(Cost)
}

const (
	// An inbox's room is split among its senders, within these bounds for each.
	inboxBytes                       = 16 << 20
	minWindowTuples, maxWindowTuples = 64, 32768
	minWindowBytes, maxWindowBytes   = 64 << 10, 4 << 20
	// cycleBytes bounds the overflow from one task to another against a cycle's direction.
	cycleBytes = 64 << 20
	// maxQueuedWatermarks may wait for a task that returns no credit.
	maxQueuedWatermarks = 8
)

// window is the credit of one sender with one destination task. A batch is
// always delivered at once and may overdraw it. The sender waits before it
// begins the next, so a flush never blocks.
type window struct {
	// lent and returned count tuples since the start. bytes are those in flight.
	lent, returned, bytes atomic.Int64
	// share is the sender's part of the inbox, and width the tuples of it that it may use now.
	share Cost
	width atomic.Int64
	// debloater sets the width. It is nil on an edge that closes a cycle.
	debloater *debloater
	// sent counts the tuples of the current run.
	sent atomic.Int64
	// watermarks counts those that were sent since credit last came back.
	watermarks atomic.Int32
	awaited    atomic.Bool
	sender     *OutputGate
}

// newCycleWindow returns the window of an edge that closes a cycle.
func newCycleWindow(sender *OutputGate) *window {
	w := &window{share: Cost{Bytes: cycleBytes}, sender: sender}
	w.width.Store(math.MaxInt64)
	return w
}

func newWindow(sender *OutputGate, inboxTuples, senders int, policy creditPolicy) *window {
	w := &window{sender: sender, share: Cost{
		Tuples: int64(min(max(inboxTuples/senders, min(minWindowTuples, inboxTuples), 1), maxWindowTuples)),
		Bytes:  int64(min(max(inboxBytes/senders, minWindowBytes), maxWindowBytes)),
	}}
	policy.limit = w.share.Tuples
	w.debloater = &debloater{window: w, policy: policy}
	w.width.Store(policy.initialWidth())
	return w
}

// tuples is the number in flight.
func (w *window) tuples() int64 {
	returned := w.returned.Load()
	return w.lent.Load() - returned
}

func (w *window) borrow(c Cost) {
	lent := w.lent.Add(c.Tuples)
	w.bytes.Add(c.Bytes)
	if w.debloater != nil {
		w.sender.budget.used.Add(c.Bytes)
		w.debloater.noteLoan(lent, c)
	}
}

// Return implements Lender.
func (w *window) Return(c Cost) {
	returned := w.returned.Add(c.Tuples)
	w.bytes.Add(-c.Bytes)
	if w.debloater == nil {
		return
	}
	if w.watermarks.Load() != 0 {
		w.watermarks.Store(0)
	}
	w.debloater.noteReturn(returned, c)
	budgetFreed := w.sender.budget.release(c.Bytes)
	if w.awaited.Load() && w.halfEmpty() && w.awaited.Swap(false) || budgetFreed {
		w.sender.wake()
	}
}

func (w *window) hasRoom() bool {
	return w.tuples() < w.width.Load() && w.bytes.Load() < w.share.Bytes && (w.debloater == nil || w.sender.budget.hasRoom())
}

// mayOverdraw reports whether a spout can finish its call without passing the bounds on memory.
func (w *window) mayOverdraw() bool {
	budget := &w.sender.budget
	return w.tuples()/2 < max(w.width.Load(), min(w.share.Tuples, maxTrackedWidth)) &&
		w.bytes.Load()/2 < w.share.Bytes && budget.used.Load()/2 < budget.limit
}

// halfEmpty is when a sender resumes, so that it is woken for many batches and not for each.
func (w *window) halfEmpty() bool {
	return w.tuples() <= w.width.Load()/2 && w.bytes.Load() <= w.share.Bytes/2
}

// mustWait reports whether a paused sender stays paused. If so, its bells are nudged when that ends.
func (w *window) mustWait() bool {
	w.awaited.Store(true)
	return !w.halfEmpty() || w.sender.budget.mustWait()
}

// byteBudget bounds what one sender has in flight in all of its windows. Each window
// admits one tuple of any size, so large tuples would else take memory for each pair of tasks.
type byteBudget struct {
	limit   int64
	used    atomic.Int64
	awaited atomic.Bool
}

func (b *byteBudget) hasRoom() bool { return b.used.Load() < b.limit }

// release reports whether the sender must be woken.
func (b *byteBudget) release(bytes int64) bool {
	return b.used.Add(-bytes) < b.limit && b.awaited.Load() && b.awaited.Swap(false)
}

func (b *byteBudget) mustWait() bool {
	if b.hasRoom() {
		return false
	}
	b.awaited.Store(true)
	return !b.hasRoom()
}
