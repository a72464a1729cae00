package flow

import "github.com/gale/gale/internal/engine/value"

// Tap sees each tuple that a task emits, on the goroutine that emits it. id is
// a spout's message id, or null. The slice is borrowed for the call.
type Tap func(stream *Stream, id value.Value, values []value.Value)

// SetTap sets a task's tap, or removes it with nil. Any goroutine may call it.
// The task's own outbox heeds it from its next HeedTap.
func (g *OutputGate) SetTap(tap Tap) {
	if tap == nil {
		g.tap.Store(nil)
	} else {
		g.tap.Store(&tap)
	}
}

// ApplyTap closes the quick path while there is a tap, so that it costs nothing otherwise.
func (o *Outbox) ApplyTap() {
	if tapped := o.gate.tap.Load() != nil; tapped != o.tapped {
		o.tapped = tapped
		for _, r := range o.routes {
			r.selectEmitPath()
		}
	}
}
