package flow

import (
	"time"

	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/instant"
)

// eventTimeState is what an outbox knows of event time.
type eventTimeState struct {
	// time goes with each emit, for as long as the input's generation is timeOf.
	time   instant.T
	timeOf uint64
	// emitted follows the times of the emits, and stated those that user code has vouched for, if states is set.
	emitted, declared eventtime.Progress
	declares          bool
	// reportsTimes makes AssignTime tell the input's spout. reported says that it has, and
	// untraceable that an input had no tree to tell it by.
	reportsTimes, reported, untraceable bool
}

// ResetEventTime forgets all event time so far. Times more than maxAhead past the wall clock will not count.
func (o *Outbox) ResetEventTime(maxAhead time.Duration, reportsTimes bool) {
	progress := eventtime.Progress{MaxAhead: maxAhead}
	o.eventTimeState = eventTimeState{emitted: progress, declared: progress, reportsTimes: reportsTimes}
}

// SetTime gives the emits that follow an event time, or none with 0. A bolt's next input ends that.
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

// ReportsTimes says that the spouts learn the times which the bolt assigns, and so keep its watermark.
func (o *Outbox) ReportsTimes() bool { return o.reportsTimes && (o.reported || !o.untraceable) }

func (o *Outbox) eventTime() instant.T {
	if o.timeOf != o.input.generation {
		o.time = 0
	}
	return o.time
}

// SetMaxEventTime says how far event time has come. From then on, the times of emits no longer do.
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

// SwapProgress makes the emits that follow count in p, and returns where they have counted so far.
func (o *Outbox) SwapProgress(p eventtime.Progress) eventtime.Progress {
	p, o.emitted = o.emitted, p
	return p
}
