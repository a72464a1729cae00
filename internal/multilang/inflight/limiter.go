// Package inflight limits the tuples that a shell bolt's child has been sent and has not processed, and decides when
// the child needs a heartbeat. It does no I/O and reads no clock.
//
// A full pipe is no limit: a child that waits for task ids reads all of its input into memory. So the parent counts
// the tuples that the child is known to have reached. It learns that from acks and fails, and from heartbeats, which
// the child answers with a sync once it has processed all tuples before them. Heartbeats come often enough that a
// slow child which emits nothing still answers before it counts as hung.
package inflight

import "time"

const (
	// A child gets as many tuples as it processes in drainTime, but at least minSize, so that it is never idle.
	drainTime = 250 * time.Millisecond
	minSize   = 2
	// The limit grows by one for every growthDivisor tuples that are processed. It grows slowly because a child is
	// quick at first, even if it feeds a slow bolt.
	growthDivisor = 8
)

// Limiter tracks the tuples that were sent to one child. They are numbered from 1. It is not safe for concurrent use.
type Limiter struct {
	// size is the current limit, which follows the child's speed up to maxSize. earned counts the tuples toward its
	// next growth.
	size, maxSize, earned int64
	// maxHeartbeatGap is the longest that a healthy child should take from one heartbeat to the next.
	maxHeartbeatGap time.Duration

	sent, reached int64
	// stride is the number of tuples from one heartbeat to the next.
	stride, sentAtHeartbeat int64
	heartbeats              []pendingHeartbeat
	// answered counts the heartbeats that were answered, and so have left the list.
	answered   int64
	lastAnswer time.Time
	ambiguous  int
	// acksLate says that the child answered the last heartbeat before it had acked the tuples ahead of that.
	acksLate bool
}

// pendingHeartbeat is an unanswered heartbeat.
type pendingHeartbeat struct {
	// after is the number of the tuple before it, and span the tuples since the heartbeat before it.
	after, span int64
	at          time.Time
}

// New returns a limiter of up to maxSize tuples, for a child that counts as hung after timeout.
func New(maxSize int64, timeout time.Duration) *Limiter {
	maxSize = max(maxSize, 1)
	return &Limiter{size: min(minSize, maxSize), maxSize: maxSize, maxHeartbeatGap: timeout / 20, stride: 1}
}

// SetMaxSize changes the upper bound of the limit. If it reports that the limit has fallen, the caller must send a
// heartbeat, since the next would be due only after tuples that now have to wait.
func (l *Limiter) SetMaxSize(maxSize int64) (fell bool) {
	l.maxSize, fell = maxSize, l.size > maxSize
	if fell {
		l.size, l.stride = maxSize, max(min(l.stride, maxSize/2), 1)
	}
	return fell
}

// Full reports whether the next tuple must wait.
func (l *Limiter) Full() bool { return l.sent-l.reached >= l.size }

// HalfEmpty reports whether a sender that has found the limiter full should go on. Waiting until then lets the tuples
// travel in batches.
func (l *Limiter) HalfEmpty() bool { return l.sent-l.reached <= l.size/2 }

// Empty reports whether the child has reached all that it was sent.
func (l *Limiter) Empty() bool { return l.sent == l.reached }

// Reached returns the number of the last tuple that the child is known to have reached.
func (l *Limiter) Reached() int64 { return l.reached }

// Next returns the number of the next tuple.
func (l *Limiter) Next() int64 { return l.sent + 1 }

// RecordTuple counts a tuple that is sent, and reports whether a heartbeat should follow it. If a child acks late or
// never, only a heartbeat shows that it has done its work and is idle.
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

// AwaitsSync reports whether a heartbeat is unanswered.
func (l *Limiter) AwaitsSync() bool { return len(l.heartbeats) > 0 }

// RecordReached records that the child has come as far as the tuple with this number, as an ack or a fail shows.
func (l *Limiter) RecordReached(number int64) { l.reached = max(l.reached, min(number, l.sent)) }

// RecordSync records the answer to the oldest heartbeat, and adapts the limit to the child's speed.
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

// RecordAmbiguousSync records a sync that came right after an error. pystorm sends one there unasked, but from
// another library it answers a heartbeat. It counts as an answer only after RecordSilence.
func (l *Limiter) RecordAmbiguousSync() { l.ambiguous = min(l.ambiguous+1, len(l.heartbeats)) }

// RecordSilence records that the child has been silent for a while, so its ambiguous syncs were answers.
func (l *Limiter) RecordSilence(now time.Time) {
	for ; l.ambiguous > 0; l.RecordSync(now) {
		l.ambiguous--
	}
}
