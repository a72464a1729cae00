package task

import (
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
)

// throttleSlack is how far a task may catch up after a timer that came late.
const throttleSlack = float64(10 * time.Millisecond)

// throttle holds a task to its share of the component's declared rate.
type throttle struct {
	// gap is the nanoseconds for each tuple, and next is when the next tuple may go.
	gap, next float64
	alarm     alarm
	// emits is how many of a spout's emits have been charged.
	emits int64
}

// newThrottle returns nil for a component that declares no rate.
func newThrottle(c *flow.Component) *throttle {
	if rate := conf.MaxRate.Get(c.Conf); rate > 0 {
		return &throttle{gap: float64(time.Second) * float64(c.Count()) / rate, next: float64(flow.Now())}
	}
	return nil
}

func (h *throttle) spend(tuples int64) {
	h.next = max(h.next, float64(flow.Now())-throttleSlack) + h.gap*float64(tuples)
}

// spendEmits takes a spout's count of emits, so replays from Fail count too.
func (h *throttle) spendEmits(emits int64) {
	if h != nil && emits > h.emits {
		h.spend(emits - h.emits)
		h.emits = emits
	}
}

// waitForThrottle parks a task that is ahead of its rate, until its turn comes or it is woken. It reports whether it
// has parked.
func (t *Task) waitForThrottle() bool {
	if t.throttle == nil {
		return false
	}
	wait := t.throttle.next - float64(flow.Now())
	if wait <= 0 {
		return false
	}
	t.throttle.alarm.set(time.Duration(min(wait, float64(time.Hour)))+1, t.notifier)
	t.parkFor(&t.times.throttled, false)
	return true
}
