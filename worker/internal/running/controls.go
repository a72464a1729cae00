package running

import (
	"maps"
	"math/rand/v2"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

// Event is a tuple that was sampled as it was emitted.
type Event struct {
	Time      time.Time
	Component string
	Task      int
	Stream    string
	// MessageID is null unless a spout tracks the tuple.
	MessageID topology.Value
	Values    []topology.Value
}

// SetSampling passes these shares of each component's emits to sink, in place of
// what was sampled before. Sink is called on the goroutines of the tasks, which wait for it.
func (h *Host) SetSampling(percentByComponent map[string]float64, sink func(Event)) {
	for id, t := range h.byID {
		component := t.Component().ID
		percent := percentByComponent[component]
		if percent <= 0 {
			t.SetTap(nil)
			continue
		}
		t.SetTap(func(stream *flow.Stream, messageID value.Value, values []value.Value) {
			if 100*rand.Float64() >= percent {
				return
			}
			e := Event{Time: time.Now(), Component: component, Task: id, Stream: stream.ID, MessageID: topology.Value(messageID)}
			for _, v := range values {
				e.Values = append(e.Values, topology.Value(v))
			}
			sink(e)
		})
	}
}

// SetCredentials replaces what topology.Task.Credentials returns.
func (h *Host) SetCredentials(credentials map[string]string) {
	credentials = maps.Clone(credentials)
	h.env.Info.Credentials.Store(&credentials)
}
