package source

import (
	"time"

	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// progress is how far event time has advanced, by the records' own times and by those that bolts have found in them.
type progress struct{ own, assigned eventtime.Progress }

// partitionTime tracks the event time of one partition, up to its first unacked record. So the watermark never passes a
// record that is in flight or waits for a retry.
type partitionTime struct {
	progress
	// atBarrier is the progress as of the barrier. It is set once a record after the barrier is observed, and is nil
	// before.
	atBarrier *progress
	// advances counts the records whose times have counted. updateIdle compares it with advancesSeen to detect
	// activity.
	advances, advancesSeen progressCount
	advancedAt             time.Time
	// listed is set if the last call of Log.Bounds has returned the partition.
	listed bool
	// keepingUp is set if records were acked between the last two calls of Log.Bounds, up to the end that the first of
	// them returned.
	keepingUp                 bool
	firstUnackedSeen, endSeen int64
}

type progressCount struct{ own, assigned int64 }

func (p *partitionTime) observe(f *inFlightRecord, barrier int64) {
	if barrier >= 0 && f.offset >= barrier && p.atBarrier == nil {
		p.atBarrier = new(p.progress)
	}
	if p.own.Observe(f.time) {
		p.advances.own++
	}
	if p.assigned.Observe(f.assigned) {
		p.advances.assigned++
	}
}

// watermarkPolicy says which times determine the spout's watermark, and when a partition counts as idle.
type watermarkPolicy struct {
	usesOwn, usesAssigned bool
	delay, assignedDelay  time.Duration
	idleAfter, maxAhead   time.Duration
}

func (r watermarkPolicy) watermark(p *partition) instant.T {
	at := instant.Last
	if r.usesOwn {
		at = eventtime.Watermark(p.own.MaxTime(), r.delay)
	}
	if r.usesAssigned {
		at = min(at, eventtime.Watermark(p.assigned.MaxTime(), r.assignedDelay))
	}
	return at
}

// updateIdle notes whether a partition has given an event time since the last call. It reports the partition as idle if
// it has given none for idleAfter, and has no backlog that could give one.
func (r watermarkPolicy) updateIdle(p *partition, now time.Time) bool {
	if seen := p.advancesSeen; r.usesAssigned && p.advances.assigned != seen.assigned || !r.usesAssigned && p.advances.own != seen.own {
		p.advancesSeen, p.advancedAt = p.advances, now
	}
	return r.idleAfter > 0 && now.Sub(p.advancedAt) >= r.idleAfter && p.listed && (p.firstUnacked() >= p.endOffset || p.keepingUp)
}

// recordEndOffset stores the end offset that Log.Bounds has returned, and updates keepingUp.
func (p *partition) recordEndOffset(end int64) {
	done := p.firstUnacked()
	p.keepingUp = done > p.firstUnackedSeen && done >= p.endSeen
	p.firstUnackedSeen, p.endSeen, p.endOffset = done, end, end
}

// FollowAssignedTimes implements taskinfo.Source.
func (s *spout) FollowAssignedTimes(delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watermarks.usesAssigned, s.watermarks.assignedDelay = true, delay
}

// AssignTime implements taskinfo.Source.
func (s *spout) AssignTime(id value.Value, t instant.T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, f := s.findInFlight(id.Int())
	f.assigned = instant.Earlier(f.assigned, t)
}

// Watermark implements taskinfo.Source. It returns the lowest watermark among the partitions that are not idle. If all
// are idle, it returns the highest.
func (s *spout) Watermark() (at instant.T, idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.watermarks.usesOwn && !s.watermarks.usesAssigned {
		return 0, true
	} else if !s.discovered {
		return 0, false
	}
	now, earliest, latest := time.Now(), instant.Last, instant.T(0)
	idle = true
	for _, p := range s.partitions {
		at := s.watermarks.watermark(p)
		latest = max(latest, at)
		if !s.watermarks.updateIdle(p, now) && p.firstUnacked() < p.stopOffset && !p.deleted {
			earliest, idle = min(earliest, at), false
		}
	}
	return min(earliest, latest), idle
}
