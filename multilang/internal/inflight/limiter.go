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

// Limiter tracks the tuples sent to one child. They are numbered from 1.
type Limiter struct {
	// size follows the child's speed, up to limit. earned counts the tuples toward its next growth.
	size, maxSize, earned int64
	// maxHeartbeatGap is the longest that a healthy child should take from one heartbeat to the next.
	maxHeartbeatGap time.Duration

	sent, reached int64
	// stride is the number of tuples from one heartbeat to the next.
	stride, sentAtHeartbeat int64
	heartbeats              []pendingHeartbeat
	// answered counts the heartbeats that have left marks.
	answered   int64
	lastAnswer time.Time
	ambiguous  int
	// acksLate says that the child has last answered a heartbeat before it acked the tuples ahead of that.
	acksLate bool
}

// pendingHeartbeat is an unanswered heartbeat.
type pendingHeartbeat struct {
	// after is the number of the tuple before it, and span the tuples since the heartbeat before it.
	after, span int64
	at          time.Time
}

// New returns a window of up to limit tuples, for a child that is taken for hung after timeout.
func New(maxSize int64, timeout time.Duration) *Limiter {
	maxSize = max(maxSize, 1)
	return &Limiter{size: min(minSize, maxSize), maxSize: maxSize, maxHeartbeatGap: timeout / 20, stride: 1}
}

// Full reports whether the next tuple must wait.
func (l *Limiter) Full() bool { return l.sent-l.reached >= l.size }

// HalfEmpty reports whether a sender that found the window full should go on.
// Waiting until then lets tuples travel in batches.
func (l *Limiter) HalfEmpty() bool { return l.sent-l.reached <= l.size/2 }

// Empty reports whether the child has reached all that it was sent.
func (l *Limiter) Empty() bool { return l.sent == l.reached }

// Reached returns the number of the last tuple that the child is known to have reached.
func (l *Limiter) Reached() int64 { return l.reached }

// Next returns the number of the next tuple.
func (l *Limiter) Next() int64 { return l.sent + 1 }

// RecordTuple counts a tuple, and reports whether a heartbeat should follow it.
// Only that shows when a child that acks late, or never, has done its work and is idle.
func (l *Limiter) RecordTuple() (heartbeat bool) {
	l.sent++
	return l.sent-l.sentAtHeartbeat >= l.stride || l.acksLate && !l.AwaitsSync()
}

// RecordHeartbeat counts a heartbeat that follows all tuples so far, and returns its ticket.
func (l *Limiter) RecordHeartbeat(now time.Time) (ticket int64) {
	l.heartbeats = append(l.heartbeats, pendingHeartbeat{l.sent, l.sent - l.sentAtHeartbeat, now})
	l.sentAtHeartbeat = l.sent
	return l.answered + int64(len(l.heartbeats))
}

// Answered reports whether the heartbeat with this ticket was answered.
func (l *Limiter) Answered(ticket int64) bool { return l.answered >= ticket }

// AwaitsSync reports whether the child owes an answer.
func (l *Limiter) AwaitsSync() bool { return len(l.heartbeats) > 0 }

// RecordReached notes that the child has acked or failed the tuple with this number.
func (l *Limiter) RecordReached(number int64) { l.reached = max(l.reached, min(number, l.sent)) }

// RecordSync notes an answer to the oldest heartbeat.
func (l *Limiter) RecordSync(now time.Time) {
	if !l.AwaitsSync() {
		return
	}
	m := l.heartbeats[0]
	if m.span > 0 {
		l.acksLate = l.reached < m.after
		took := min(now.Sub(m.at), now.Sub(l.lastAnswer))
		perTuple := max(took/time.Duration(m.span), 1)
		l.earned += m.span
		l.size = min(l.size+l.earned/growthDivisor, max(int64(drainTime/perTuple), minSize), l.maxSize)
		l.earned %= growthDivisor
		l.stride = max(1, min(int64(l.maxHeartbeatGap/perTuple), 2*m.span, l.size/2))
	}
	l.RecordReached(m.after)
	l.heartbeats = l.heartbeats[1:]
	l.answered++
	l.lastAnswer = now
	l.ambiguous = min(l.ambiguous, len(l.heartbeats))
}

// RecordAmbiguousSync notes a sync that came right after an error. pystorm sends one
// there unasked, but from another library it is an answer. Quiet settles which.
func (l *Limiter) RecordAmbiguousSync() { l.ambiguous = min(l.ambiguous+1, len(l.heartbeats)) }

// RecordSilence notes that the child has been silent for a while, so its doubtful syncs were answers.
func (l *Limiter) RecordSilence(now time.Time) {
	for ; l.ambiguous > 0; l.RecordSync(now) {
		l.ambiguous--
	}
}
