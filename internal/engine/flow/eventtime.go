package flow

import (
	"time"

	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/instant"
)

// eventTimeState is the part of an Outbox that deals with event time.
type eventTimeState struct {
	// time goes with each emit, for as long as the input's generation equals timeOf. So moving to the next input
	// need not clear it.
	time   instant.T
	timeOf uint64
	// emitted follows the event times of the emits, and declared the times that were passed to SetMaxEventTime.
	emitted, declared eventtime.Progress
	// declares says that SetMaxEventTime was called, so that declared counts in place of emitted.
	declares bool
	// reportsTimes makes AssignTime tell the input's spout. reported says that it has done so, and untraceable
	// that an input had no tree by which to reach its spout.
	reportsTimes, reported, untraceable bool
}

// ResetEventTime forgets all event times so far. From now on, times that are more than maxAhead past the wall
// clock do not count.
func (o *Outbox) ResetEventTime(maxAhead time.Duration, reportsTimes bool) {
	progress := eventtime.Progress{MaxAhead: maxAhead}
	o.eventTimeState = eventTimeState{emitted: progress, declared: progress, reportsTimes: reportsTimes}
}

// SetTime gives the emits that follow an event time, or none if t is 0. In a bolt it lasts until the next input.
func (o *Outbox) SetTime(t instant.T) { o.time, o.timeOf = t, o.input.generation }

// AssignTime is SetTime for a time that a bolt has found in its input.
func (o *Outbox) AssignTime(t instant.T) {
	o.SetTime(t)
	switch {
	case !o.reportsTimes || t == 0:
	case o.input.root != 0:
		o.appendAck(AssignedTime, o.input.root, uint64(t))
		o.reported = true
	case o.input.retried == nil:
		o.untraceable = true
	}
}

// ReportsTimes reports whether the spouts learn the times that this bolt assigns. If so, they compute its
// watermark.
func (o *Outbox) ReportsTimes() bool { return o.reportsTimes && (o.reported || !o.untraceable) }

// eventTime returns the time for the next emit, after it has dropped one that was set for an earlier input.
func (o *Outbox) eventTime() instant.T {
	if o.timeOf != o.input.generation {
		o.time = 0
	}
	return o.time
}

// SetMaxEventTime declares how far event time has come. From then on, the times of emits no longer move it.
func (o *Outbox) SetMaxEventTime(t instant.T) {
	o.declares = true
	o.declared.Observe(t)
}

// MaxEventTime returns how far event time has come in this outbox, or 0.
func (o *Outbox) MaxEventTime() instant.T {
	if o.declares {
		return o.declared.MaxTime()
	}
	return o.emitted.MaxTime()
}

// SwapProgress replaces the progress that the times of emits advance, and returns the old one.
func (o *Outbox) SwapProgress(p eventtime.Progress) eventtime.Progress {
	p, o.emitted = o.emitted, p
	return p
}
