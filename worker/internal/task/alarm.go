package task

import (
	"time"

	"github.com/gale/gale/internal/engine/flow"
)

// alarm wakes a parked task. It has no timer until it is first set.
type alarm struct{ timer *time.Timer }

// set wakes the notifier after d. Every call must pass the same notifier.
func (a *alarm) set(d time.Duration, notifier *flow.Notifier) {
	if a.timer == nil {
		a.timer = time.AfterFunc(d, notifier.Wake)
	} else {
		a.timer.Reset(d)
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
