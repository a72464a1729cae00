package running

import (
	"maps"
	"math/rand/v2"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/host"
)

// SampledTuple is a tuple that was sampled as it was emitted.
type SampledTuple struct {
	Time      time.Time
	Component string
	Task      int
	Stream    string
	// MessageID is null unless a spout tracks the tuple.
	MessageID topology.Value
	Values    []topology.Value
}

// SetSampling passes these percentages of each component's emits to consume, in place of what was sampled before.
// consume is called on the goroutines of the tasks, which wait for it.
func (w *Worker) SetSampling(percentByComponent map[string]float64, consume func(SampledTuple)) {
	if w.host != nil {
		w.host.SetSampling(percentByComponent, func(component string, s host.Sample) { consume(sampleOfHost(component, s)) })
	}
	for id, t := range w.byID {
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
			e := SampledTuple{Time: time.Now(), Component: component, Task: id, Stream: stream.ID, MessageID: topology.Value(messageID)}
			for _, v := range values {
				e.Values = append(e.Values, topology.Value(v))
			}
			consume(e)
		})
	}
}

func sampleOfHost(component string, s host.Sample) SampledTuple {
	e := SampledTuple{Time: time.Now(), Component: component, Task: s.Task, Stream: s.Stream}
	if s.MessageID != "" {
		e.MessageID = topology.String(s.MessageID)
	}
	for _, text := range s.Values {
		e.Values = append(e.Values, topology.String(text))
	}
	return e
}

// SetCredentials replaces what topology.Task.Credentials returns.
func (w *Worker) SetCredentials(credentials map[string]string) {
	credentials = maps.Clone(credentials)
	w.env.Info.Credentials.Store(&credentials)
	if w.host != nil {
		w.host.SetCredentials(credentials)
	}
}
