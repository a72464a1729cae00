package flow

import "github.com/gale/gale/internal/instant"

// clock is what an outbox knows of event time.
type clock struct {
	// time goes with each emit, for as long as the input's generation is timeOf.
	time   instant.T
	timeOf uint64
	// latest is the highest time that was emitted, and stated the highest that user code has vouched for.
	latest, stated instant.T
}

// SetTime gives the emits that follow an event time, or none with 0. A bolt's next input ends that.
func (o *Outbox) SetTime(t instant.T) { o.time, o.timeOf = t, o.input.generation }

func (o *Outbox) eventTime() instant.T {
	if o.timeOf != o.input.generation {
		o.time = 0
	}
	return o.time
}

// SetReached says how far event time has come. From then on, the times of emits no longer do.
func (o *Outbox) SetReached(t instant.T) { o.stated = max(o.stated, t, instant.First) }

// Reached returns how far event time has come in this outbox, or 0.
func (o *Outbox) Reached() instant.T {
	if o.stated != 0 {
		return o.stated
	}
	return o.latest
}
