package flow

import "github.com/gale/gale/internal/engine/value"

// Tap sees each tuple that a task emits, on the goroutine that emits it. id is
// a spout's message id, or null. The slice is borrowed for the call.
type Tap func(stream *Stream, id value.Value, values []value.Value)

// SetTap sets a task's tap, or removes it if tap is nil. Any goroutine may call it. Emits on the fast path reach
// the tap only after the next ApplyTap.
func (g *OutputGate) SetTap(tap Tap) {
	if tap == nil {
		g.tap.Store(nil)
	} else {
		g.tap.Store(&tap)
	}
}

// ApplyTap turns the fast path off while there is a tap, and on again afterwards. So the fast path need not check
// for one.
func (o *Outbox) ApplyTap() {
	if tapped := o.gate.tap.Load() != nil; tapped != o.tapped {
		o.tapped = tapped
		for _, r := range o.routes {
			r.selectEmitPath()
		}
	}
}
