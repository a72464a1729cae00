package task

import (
	"time"

	"github.com/gale/gale/internal/engine/flow"
)

// alarm wakes a parked task. It has no timer until it is first set.
type alarm struct{ timer *time.Timer }

// set takes the same bell each time.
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
