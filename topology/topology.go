package topology

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

// DefaultStream is the name of the stream that Emit and From use.
const DefaultStream = model.DefaultStream

// Topology is a graph of spouts and bolts. All errors in it are reported together, when it is run or submitted.
//
// Every worker runs the program again to build it, so the program must declare the same graph each time.
type Topology blueprint.Blueprint

// New returns an empty topology.
func New() *Topology { return &Topology{} }

// Set sets a key of the configuration, such as "topology.workers". The -c flag of gale submit overrides it.
func (t *Topology) Set(key string, value any) *Topology {
	(*blueprint.Blueprint)(t).Set(key, value)
	return t
}

// Spout adds a spout with this id. newSpout makes an instance: it is called for each task, and again after a crash or
// a rollback. A submit and a local exactly-once run also call it just to check the spout's methods, so open
// connections in Open, and not in newSpout.
func (t *Topology) Spout(id string, newSpout func() Spout) *SpoutSpec {
	s := t.add(id, model.Spout, newSpout != nil, func() any { return newSpout() })
	if newSpout != nil {
		s.c.Replays = func() bool {
			_, ok := newSpout().(Replayer)
			return ok
		}
	}
	return &SpoutSpec{s}
}

// Bolt adds a bolt with this id. newBolt makes an instance: it is called for each task, and again after a crash or a
// rollback. A submit also calls it just to check the bolt's methods, so open connections in Open, and not in newBolt.
func (t *Topology) Bolt(id string, newBolt func() Bolt) *BoltSpec {
	s := t.add(id, model.Bolt, newBolt != nil, func() any { return newBolt() })
	s.c.MayHaveState = true
	if op, ok := asOperator(newBolt); ok {
		s.c.NeedsCheckpoints, s.c.Validate = true, op.validate
		op.declare(s.c)
	}
	return &BoltSpec{s}
}

// BoltFunc adds a bolt without state. All of its tasks call the one function execute, so that must be safe for
// concurrent use.
func (t *Topology) BoltFunc(id string, execute BoltFunc) *BoltSpec {
	return &BoltSpec{t.add(id, model.Bolt, execute != nil, func() any { return execute })}
}

func (t *Topology) add(id string, role model.Role, hasCode bool, newInstance func() any) spec {
	if !hasCode {
		newInstance = func() any { return nil } // The check of its methods then names the component.
	}
	c := &blueprint.Component{
		Component: model.Component{ID: id, Role: role, Kind: model.Go, Parallelism: 1, Conf: conf.Config{}},
		New:       newInstance,
		Choosers:  map[[2]string]func([]int) flow.CustomGrouping{},
	}
	(*blueprint.Blueprint)(t).Add(c)
	return spec{c}
}

type spec struct{ c *blueprint.Component }

func (s spec) declare(name string, direct bool, fields []string) {
	s.c.Streams = append(s.c.Streams, model.Stream{ID: name, Fields: slices.Clone(fields), Direct: direct})
}

// SpoutSpec declares a spout's streams, parallelism and settings. Its methods return it, for chaining.
type SpoutSpec struct{ spec spec }

// Emits declares the fields of the default stream.
func (s *SpoutSpec) Emits(fields ...string) *SpoutSpec { return s.Stream(DefaultStream, fields...) }

// Stream declares a named stream and its fields.
func (s *SpoutSpec) Stream(name string, fields ...string) *SpoutSpec {
	s.spec.declare(name, false, fields)
	return s
}

// DirectStream declares a stream on which each emit names the task that gets it. Bolts subscribe to it with [Direct].
func (s *SpoutSpec) DirectStream(name string, fields ...string) *SpoutSpec {
	s.spec.declare(name, true, fields)
	return s
}

// Parallelism sets the number of tasks. The default is 1.
func (s *SpoutSpec) Parallelism(n int) *SpoutSpec {
	s.spec.c.Parallelism = n
	return s
}

// Set sets a key of the configuration for this spout alone.
func (s *SpoutSpec) Set(key string, value any) *SpoutSpec {
	s.spec.c.Conf[key] = value
	return s
}

// BoltSpec declares a bolt's inputs, streams, parallelism and settings. Its methods return it, for chaining.
type BoltSpec struct{ spec spec }

// From subscribes to the default stream of a component.
func (b *BoltSpec) From(component string, g Grouping) *BoltSpec {
	return b.FromStream(component, DefaultStream, g)
}

// FromStream subscribes to a named stream.
func (b *BoltSpec) FromStream(component, stream string, g Grouping) *BoltSpec {
	c := b.spec.c
	c.Inputs = append(c.Inputs, model.Input{Component: component, Stream: stream, Grouping: g.declared})
	if g.newChooser != nil {
		c.Choosers[[2]string{component, stream}] = func(tasks []int) flow.CustomGrouping {
			choose := g.newChooser(tasks)
			return func(values []value.Value) []int { return choose(publicValues(values)) }
		}
	}
	return b
}

// Emits declares the fields of the default stream.
func (b *BoltSpec) Emits(fields ...string) *BoltSpec { return b.Stream(DefaultStream, fields...) }

// Stream declares a named stream and its fields.
func (b *BoltSpec) Stream(name string, fields ...string) *BoltSpec {
	b.spec.declare(name, false, fields)
	return b
}

// DirectStream declares a stream on which each emit names the task that gets it. Bolts subscribe to it with [Direct].
func (b *BoltSpec) DirectStream(name string, fields ...string) *BoltSpec {
	b.spec.declare(name, true, fields)
	return b
}

// Parallelism sets the number of tasks. The default is 1.
func (b *BoltSpec) Parallelism(n int) *BoltSpec {
	b.spec.c.Parallelism = n
	return b
}

// TickEvery sets the interval of a [Ticker].
func (b *BoltSpec) TickEvery(interval time.Duration) *BoltSpec {
	b.spec.c.Tick = interval
	return b.Set(conf.TopologyTickTupleFreqSecs.Name, int64((interval+time.Second-1)/time.Second))
}

// Set sets a key of the configuration for this bolt alone.
func (b *BoltSpec) Set(key string, value any) *BoltSpec {
	b.spec.c.Conf[key] = value
	return b
}
