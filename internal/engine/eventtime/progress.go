// Package eventtime computes how far event time has come in one partition ([Progress]), and the watermark that
// follows from it ([Watermark]).
package eventtime

import (
	"time"

	"github.com/gale/gale/internal/engine/instant"
)

// Progress is the latest event time that a partition has shown, bounded by the wall clock.
//
// A time that is too far ahead of the wall clock does not count, since one such record would make all others late.
// If only such times come, the producer's clock is fast, and they count as the wall clock catches up with them.
type Progress struct {
	// MaxAhead is how far past the wall clock a time still counts.
	MaxAhead time.Duration
	latest   instant.T
	// horizon is the wall clock at its last reading, plus MaxAhead. It saves reading the clock for each record.
	horizon instant.T
	// firstAhead and lastAhead span the times that were past the horizon, since the last time that was not.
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

// TryObserve is Observe for the usual time, which counts without a look at the clock. It reports false if Observe must
// decide. It is small enough to be inlined.
func (p *Progress) TryObserve(t instant.T) bool {
	if t <= instant.First || t >= p.horizon || p.firstAhead != 0 {
		return false
	}
	p.latest = max(p.latest, t)
	return true
}

// MaxTime returns the latest event time that counts by now, or 0 if there is none.
func (p *Progress) MaxTime() instant.T {
	if p.firstAhead != 0 {
		p.horizon = instant.Now().Add(p.MaxAhead)
		if p.firstAhead <= p.horizon {
			p.latest = max(p.latest, min(p.lastAhead, p.horizon))
		}
	}
	return p.latest
}

// Watermark returns the watermark that trails reached by delay. It returns 0 if reached is 0.
func Watermark(reached instant.T, delay time.Duration) instant.T {
	if reached == 0 {
		return 0
	}
	return reached.Add(-delay)
}

// clockSkew is how far the clocks of two hosts may differ.
const clockSkew = time.Minute

// IsAhead reports whether a stored watermark is too far in the future to have come from a [Progress] with this
// MaxAhead.
func IsAhead(t instant.T, maxAhead time.Duration) bool {
	return t > instant.Now().Add(maxAhead).Add(clockSkew)
}
