package workertest

import (
	"context"
	"slices"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/topology"
)

// Input is a tuple for RunBolt.
type Input struct {
	component, stream string
	values            []topology.Value
}

// From returns a tuple on the default stream of a component.
func From(component string, values ...topology.Value) Input {
	return FromStream(component, topology.DefaultStream, values...)
}

// FromStream returns a tuple on a named stream.
func FromStream(component, stream string, values ...topology.Value) Input {
	return Input{component, stream, values}
}

// RunBolt runs one task of the bolt with this id, and no other component of t. The bolt gets the inputs in order,
// each as a tracked tuple, and is then flushed and closed. Each input must come from a stream that the bolt reads.
func RunBolt(tb testing.TB, t *topology.Topology, id string, inputs ...Input) *Result {
	tb.Helper()
	whole := (*blueprint.Blueprint)(t)
	declared := whole.Component(id)
	if declared == nil || declared.Role != model.Bolt {
		tb.Fatalf("the topology has no bolt %q", id)
	}
	bolt := *declared
	bolt.Conf = conf.Merge(bolt.Conf, conf.Config{conf.TopologyTasks.Name: 1})
	bolt.Inputs = nil
	alone := whole.Empty()
	alone.Add(&bolt)

	// Each input opens the gate of the next, since they can come from several spouts.
	gates := make([]chan struct{}, len(inputs)+1)
	for i := range gates {
		gates[i] = make(chan struct{})
	}
	close(gates[0])
	for _, in := range declared.Inputs {
		source := whole.Component(in.Component)
		if source == nil || in.Component == id {
			continue
		}
		// A fields grouping gives the tuples their keys.
		if in.Grouping.Kind != model.Fields {
			in.Grouping = model.Grouping{Kind: model.Global}
		}
		bolt.Inputs = append(bolt.Inputs, in)
		if alone.Component(source.ID) == nil {
			alone.Add(&blueprint.Component{
				Component: model.Component{ID: source.ID, Role: model.Spout, Streams: source.Streams, Conf: conf.Config{conf.TopologyTasks.Name: 1}},
				New:       func() any { return &feeder{id: source.ID, inputs: inputs, gates: gates} },
				Replays:   func() bool { return true },
			})
		}
	}
	for _, input := range inputs {
		if !slices.ContainsFunc(bolt.Inputs, func(in model.Input) bool { return in.Component == input.component && in.Stream == input.stream }) {
			tb.Fatalf("bolt %q does not read stream %q of another component %q", id, input.stream, input.component)
		}
	}
	return Run(tb, (*topology.Topology)(alone))
}

// feeder is the spout that replaces one of the bolt's sources.
type feeder struct {
	id     string
	inputs []Input
	gates  []chan struct{}
	next   int
}

// Positions and Resume make a feeder a Replayer. It never has to seek, since a rollback fails the test.
func (*feeder) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{}, nil
}
func (*feeder) Resume(map[string]topology.Value) error { return nil }

func (f *feeder) Next(ctx context.Context, out *topology.SpoutCollector) error {
	for f.next < len(f.inputs) && f.inputs[f.next].component != f.id {
		f.next++
	}
	if f.next == len(f.inputs) {
		return topology.ErrEnd
	}
	select {
	case <-f.gates[f.next]:
	case <-ctx.Done():
		return nil
	}
	input := f.inputs[f.next]
	out.Stream(input.stream).Track(topology.Int(f.next)).Emit(input.values...)
	(*flow.Outbox)(out).Flush()
	f.next++
	close(f.gates[f.next])
	return nil
}
