// Package eventtime decides how far event time has come in one partition.
package eventtime

import (
	"time"

	"github.com/gale/gale/internal/engine/instant"
)

// Progress is the latest time that a partition has shown, bounded by the wall clock.
//
// A time ahead of the clock does not count, since one such record would make all others late.
// If only such times come, the producer's clock is fast, and they count as the wall clock reaches them.
type Progress struct {
	// MaxAhead is how far past the wall clock a time still counts.
	MaxAhead time.Duration
	latest   instant.T
	// horizon was MaxAhead past the wall clock when that was last read.
	horizon instant.T
	// firstAhead and lastAhead span the times that were ahead, since the last that was not.
	firstAhead, lastAhead instant.T
}

// Observe notes the time of a record, and reports whether it counts.
func (p *Progress) Observe(t instant.T) bool {
	if t > p.horizon {
		p.horizon = instant.Now().Add(p.MaxAhead)
	}
	switch {
	case !t.InRange():
	case t <= p.horizon:
		p.latest, p.firstAhead, p.lastAhead = max(p.latest, t), 0, 0
		return true
	default:
		p.firstAhead, p.lastAhead = instant.Earlier(p.firstAhead, t), max(p.lastAhead, t)
	}
	return false
}

// MaxTime returns how far event time has come, or 0.
func (p *Progress) MaxTime() instant.T {
	if p.firstAhead != 0 {
		p.horizon = instant.Now().Add(p.MaxAhead)
		if p.firstAhead <= p.horizon {
			p.latest = max(p.latest, min(p.lastAhead, p.horizon))
		}
	}
	return p.latest
}

// Watermark returns the watermark for a time that has been reached, or 0 for none.
func Watermark(reached instant.T, delay time.Duration) instant.T {
	if reached == 0 {
		return 0
	}
	return reached.Add(-delay)
}

// clockSkew is how far the clocks of two hosts may differ.
const clockSkew = time.Minute

// IsAhead reports whether a stored watermark cannot have come from a [Progress] with this bound.
func IsAhead(t instant.T, maxAhead time.Duration) bool {
	return t > instant.Now().Add(maxAhead).Add(clockSkew)
}
