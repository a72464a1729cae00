package shell

import (
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
)

// sweepSize is how many inputs may come between two sweeps.
const sweepSize = 1 << 19

// unackedInputs has the inputs that a child has yet to ack or fail, by number. A tick is the zero Tuple. A child may
// never ack an input, so a sweep forgets the old ones that nothing waits for.
type unackedInputs struct {
	// lifetime is the time between two sweeps, or 0 if trees never time out.
	lifetime time.Duration
	inputs   map[int64]topology.Tuple
	sweptAt  time.Time
	// sweptTo is the first number that came after the last sweep. Any input below forgottenTo may have been
	// forgotten.
	sweptTo, forgottenTo int64
}

// add stores an input. It returns the old inputs that the caller must fail, if there are too many.
func (h *unackedInputs) add(number int64, t topology.Tuple, now time.Time) (excess []topology.Tuple) {
	if h.inputs == nil {
		h.inputs, h.sweptAt = map[int64]topology.Tuple{}, now
	}
	if number-h.sweptTo >= sweepSize || h.lifetime > 0 && now.Sub(h.sweptAt) > h.lifetime {
		excess = h.sweep()
		h.forgottenTo = h.sweptTo
		h.sweptTo = number
		h.sweptAt = now
	}
	h.inputs[number] = t
	return excess
}

func (h *unackedInputs) sweep() (excess []topology.Tuple) {
	crowded := len(h.inputs) > 2*sweepSize
	for number, t := range h.inputs {
		switch {
		case number >= h.sweptTo:
		case t == topology.Tuple{} || flow.Tuple(t).TryForget():
			delete(h.inputs, number)
		case crowded:
			delete(h.inputs, number)
			excess = append(excess, t)
		}
	}
	return excess
}

// find returns an input. One that was forgotten is returned as the zero Tuple, like a tick, so that its ack has no
// effect.
func (h *unackedInputs) find(number int64) (t topology.Tuple, ok bool) {
	t, ok = h.inputs[number]
	return t, ok || number > 0 && number < h.forgottenTo
}

func (h *unackedInputs) remove(number int64) { delete(h.inputs, number) }
