// Package inflight decides when a shell bolt's child may be sent another tuple,
// and when it needs a heartbeat. It does no I/O and reads no clock.
//
// A full pipe is no brake: a child that waits for task ids reads all its input
// into memory. So the parent counts what the child is known to have reached. It
// learns that from acks and fails, and from heartbeats, which a child answers in
// turn. Heartbeats come often enough that a slow, silent child still shows life.
package inflight

import "time"

const (
	// A child gets as many tuples as it works off in drainTime, but at least minSize, so that it is never idle.
	drainTime = 250 * time.Millisecond
	minSize   = 2
	// The window gains a tuple for every growthDivisor that pass. A child is quick at first, even before a slow bolt.
	growthDivisor = 8
)

// Window tracks the tuples sent to one child. They are numbered from 1.
type Window struct {
	// size follows the child's speed, up to limit. earned counts the tuples toward its next growth.
	size, limit, earned int64
	// pace is the longest that a healthy child should take from one heartbeat to the next.
	pace time.Duration

	sent, reached int64
	// stride is the number of tuples from one heartbeat to the next.
	stride, lastMark int64
	marks            []mark
	// answered counts the heartbeats that have left marks.
	answered   int64
	lastAnswer time.Time
	doubtful   int
	// acksLate says that the child has last answered a heartbeat before it acked the tuples ahead of that.
	acksLate bool
}

// mark is an unanswered heartbeat.
type mark struct {
	// after is the number of the tuple before it, and span the tuples since the heartbeat before it.
	after, span int64
	at          time.Time
}

// New returns a window of up to limit tuples, for a child that is taken for hung after timeout.
func New(limit int64, timeout time.Duration) *Window {
	limit = max(limit, 1)
	return &Window{size: min(minSize, limit), limit: limit, pace: timeout / 20, stride: 1}
}

// Full reports whether the next tuple must wait.
func (w *Window) Full() bool { return w.sent-w.reached >= w.size }

// HalfEmpty reports whether a sender that found the window full should go on.
// Waiting until then lets tuples travel in batches.
func (w *Window) HalfEmpty() bool { return w.sent-w.reached <= w.size/2 }

// Empty reports whether the child has reached all that it was sent.
func (w *Window) Empty() bool { return w.sent == w.reached }

// Reached returns the number of the last tuple that the child is known to have reached.
func (w *Window) Reached() int64 { return w.reached }

// Next returns the number of the next tuple.
func (w *Window) Next() int64 { return w.sent + 1 }

// Send counts a tuple, and reports whether a heartbeat should follow it.
// Only that shows when a child that acks late, or never, has done its work and is idle.
func (w *Window) Send() (heartbeat bool) {
	w.sent++
	return w.sent-w.lastMark >= w.stride || w.acksLate && !w.Waiting()
}

// Heartbeat counts a heartbeat that follows all tuples so far, and returns its ticket.
func (w *Window) Heartbeat(now time.Time) (ticket int64) {
	w.marks, w.lastMark = append(w.marks, mark{w.sent, w.sent - w.lastMark, now}), w.sent
	return w.answered + int64(len(w.marks))
}

// Answered reports whether the heartbeat with this ticket was answered.
func (w *Window) Answered(ticket int64) bool { return w.answered >= ticket }

// Waiting reports whether the child owes an answer.
func (w *Window) Waiting() bool { return len(w.marks) > 0 }

// Reach notes that the child has acked or failed the tuple with this number.
func (w *Window) Reach(number int64) { w.reached = max(w.reached, min(number, w.sent)) }

// Sync notes an answer to the oldest heartbeat.
func (w *Window) Sync(now time.Time) {
	if !w.Waiting() {
		return
	}
	m := w.marks[0]
	if m.span > 0 {
		w.acksLate = w.reached < m.after
		took := min(now.Sub(m.at), now.Sub(w.lastAnswer))
		perTuple := max(took/time.Duration(m.span), 1)
		w.earned += m.span
		w.size = min(w.size+w.earned/growthDivisor, max(int64(drainTime/perTuple), minSize), w.limit)
		w.earned %= growthDivisor
		w.stride = max(1, min(int64(w.pace/perTuple), 2*m.span, w.size/2))
	}
	w.Reach(m.after)
	w.marks, w.answered, w.lastAnswer = w.marks[1:], w.answered+1, now
	w.doubtful = min(w.doubtful, len(w.marks))
}

// DoubtfulSync notes a sync that came right after an error. pystorm sends one
// there unasked, but from another library it is an answer. Quiet settles which.
func (w *Window) DoubtfulSync() { w.doubtful = min(w.doubtful+1, len(w.marks)) }

// Quiet notes that the child has been silent for a while, so its doubtful syncs were answers.
func (w *Window) Quiet(now time.Time) {
	for ; w.doubtful > 0; w.Sync(now) {
		w.doubtful--
	}
}
