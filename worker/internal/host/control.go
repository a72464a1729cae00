package host

import (
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// change applies a change to the control message, and sends that. A process that starts later gets it too.
func (h *Host) change(apply func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	apply()
	h.mailbox.send(h.controlRequest())
}

// controlRequest returns the current control message. The caller holds mu.
func (h *Host) controlRequest() request {
	c := h.control
	c.Active = c.Active && !h.draining
	return request{Control: &c}
}

// Direct activates or deactivates the spouts, and passes the assignment on.
func (h *Host) Direct(d gale.Directive) {
	var slots []slot
	for _, s := range d.Assignment.Slots {
		slots = append(slots, slot{s.Node, s.Host, s.Port, s.Executors})
	}
	h.change(func() { h.control.Active, h.control.Slots = d.Active, slots })
}

// SetCredentials replaces the topology's credentials.
func (h *Host) SetCredentials(credentials map[string]string) {
	h.change(func() { h.control.Credentials = credentials })
}

// SetLogLevels replaces the levels that an operator has set, by logger.
func (h *Host) SetLogLevels(levels map[string]storm.LogLevel) {
	h.change(func() { h.control.LogLevels = levels })
}

// SetSampling passes these percentages of each component's emits to consume.
func (h *Host) SetSampling(percentByComponent map[string]float64, consume func(component string, s Sample)) {
	h.change(func() { h.control.Sampling, h.onSample = percentByComponent, consume })
}

// Drain deactivates the spouts for good. The bolts go on.
func (h *Host) Drain() { h.change(func() { h.draining = true }) }

// Quiescent reports whether the host is draining and has nothing left to do. progress changes whenever it has worked.
func (h *Host) Quiescent() (progress int64, quiescent bool) {
	h.mu.Lock()
	draining := h.draining
	h.mu.Unlock()
	if !draining {
		return 0, false
	}
	fresh := h.refresh()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process == nil {
		return 0, true
	}
	if !fresh || !h.last.Drained || !h.mailbox.isEmpty() {
		return 0, false
	}
	if h.stopSentAt != h.last.Progress {
		h.stopSentAt = h.last.Progress
		h.sendStops()
	}
	for _, t := range h.tasks {
		if t.component.IsSpout() && t.current.Unacked > 0 {
			return 0, false
		}
	}
	return h.last.Progress, true
}

// sendStops tells the bolts outside the host that its tasks have stopped, so that they flush what they hold.
func (h *Host) sendStops() {
	for _, bolt := range h.env.Net.Graph.Components {
		for _, source := range bolt.Sources {
			for from := source.First; !bolt.Hosted && from <= source.Last; from++ {
				for to := bolt.First; h.tasks[from] != nil && to <= bolt.Last; to++ {
					b := flow.NewBatch(0, 0)
					b.From, b.To, b.Control = from, to, flow.ControlEvent{Kind: flow.Stop}
					h.forward(b)
				}
			}
		}
	}
}
