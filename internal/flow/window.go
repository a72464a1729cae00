package flow

import (
	"math"
	"sync/atomic"
	"time"
)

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
	minWindowTuples, maxWindowTuples = 64, 32768
	minWindowBytes, maxWindowBytes   = 64 << 10, 4 << 20
	// A quick receiver empties narrowWindow before its sender has woken up, while more would
	// only wait for a slow one. So a window is wider only as far as it passes within windowSpan.
	narrowWindow = 8192
	windowSpan   = int64(10 * time.Millisecond)
	// Tuples for another worker are copied, and past this they cost the collector more than the width gains.
	wideRemoteBytes = 1 << 20
	// cycleBytes bounds the overflow from one task to another against a cycle's direction.
	cycleBytes = 64 << 20
)

// window is the credit of one sender with one destination task. A batch is
// always delivered at once and may overdraw it. The sender waits before it
// begins the next, so a flush never blocks.
type window struct {
	tuples, bytes atomic.Int64
	// share is the sender's part of the inbox, and width the tuples of it that it may use now.
	share Cost
	width atomic.Int64
	// passed counts the tuples that have come back since fittedAt.
	passed, fittedAt atomic.Int64
	// mayExpire keeps the window narrow: tracked tuples in a wide one would time out if the receiver slowed down.
	mayExpire atomic.Bool
	// sent counts the tuples of the current run.
	sent    atomic.Int64
	awaited atomic.Bool
	remote  bool
	sender  *Links
}

// newCycleWindow returns the window of an edge that closes a cycle.
func newCycleWindow(sender *Links) *window {
	w := &window{share: Cost{Bytes: cycleBytes}, sender: sender}
	w.width.Store(math.MaxInt64)
	return w
}

func newWindow(sender *Links, inboxTuples, senders int, remote bool) *window {
	w := &window{sender: sender, remote: remote, share: Cost{
		Tuples: int64(min(max(inboxTuples/senders, min(minWindowTuples, inboxTuples), 1), maxWindowTuples)),
		Bytes:  int64(min(max(inboxBytes/senders, minWindowBytes), maxWindowBytes)),
	}}
	w.width.Store(min(w.share.Tuples, narrowWindow))
	return w
}

func (w *window) borrow(c Cost) {
	w.tuples.Add(c.Tuples)
	w.bytes.Add(c.Bytes)
}

// Return implements Lender.
func (w *window) Return(c Cost) {
	w.borrow(Cost{}.Minus(c))
	if w.share.Tuples > narrowWindow && w.passed.Add(c.Tuples) >= narrowWindow {
		w.fit(c, Now())
	}
	if w.awaited.Load() && w.halfEmpty() && w.awaited.Swap(false) {
		w.sender.bell.Nudge()
		w.sender.sharedBell.Nudge()
	}
}

// fit sets the width by the rate since the last call, and by the size of the tuples in sample.
func (w *window) fit(sample Cost, now int64) {
	passed := w.passed.Load()
	if passed < narrowWindow || !w.passed.CompareAndSwap(passed, 0) {
		return // another return does it
	}
	inSpan := passed * windowSpan / max(now-w.fittedAt.Swap(now), 1)
	if w.mayExpire.Load() {
		inSpan = 0
	} else if w.remote {
		inSpan = min(inSpan, wideRemoteBytes*sample.Tuples/max(sample.Bytes, 1))
	}
	// It narrows as it empties: were it overdrawn twice, a spout would wait within an emit.
	least := max(narrowWindow, w.tuples.Load()*2/3)
	// It widens slowly: any bolt is quick while it fills the window of a slow one.
	most := min(w.width.Load()+MaxBatch, w.share.Tuples)
	w.width.Store(min(max(inSpan, least), most))
}

func (w *window) hasRoom() bool {
	return w.tuples.Load() < w.width.Load() && w.bytes.Load() < w.share.Bytes
}

func (w *window) overdrawnTwice() bool {
	return w.tuples.Load()/2 >= w.width.Load() || w.bytes.Load()/2 >= w.share.Bytes
}

// halfEmpty is when a sender resumes, so that it is woken for many batches and not for each.
func (w *window) halfEmpty() bool {
	return w.tuples.Load() <= w.width.Load()/2 && w.bytes.Load() <= w.share.Bytes/2
}

// mustWait reports whether a paused sender stays paused. If so, its bells are nudged when that ends.
func (w *window) mustWait() bool {
	w.awaited.Store(true)
	return !w.halfEmpty()
}
