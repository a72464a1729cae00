package shellchild

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
)

// keepAliveInterval is half of the shortest time-out that a parent can have.
const keepAliveInterval = 500 * time.Millisecond

// boltAdapter makes each input from the parent the root of a tuple tree:
//
//	feeder -> the stub of the input's source task -> the bolt -> tap
//
// The adapter is itself the feeder, a spout. The roots of a tuple that reaches the tap are the anchors of its emit,
// and the outcome of a tree is the ack or fail of its input.
type boltAdapter struct {
	wrapper *wrapperTopology
	parent  *parent
	fields  map[string]map[string][]string
	inputs  chan input

	// mu is taken before parent.mu. It is held while an emit is written, since an anchor that has just been failed is
	// fatal to Storm.
	mu sync.Mutex
	// roots has each input that is neither acked nor failed, by its id, with 0 until its root is known. ids is the
	// reverse.
	roots map[string]flow.RootID
	ids   map[flow.RootID]string
}

type input struct {
	task               int
	id, stream, values topology.Value
}

func newBoltAdapter(s *wrapperTopology, p *parent) *boltAdapter {
	b := &boltAdapter{
		wrapper: s, parent: p, fields: s.inputs(), inputs: make(chan input, queueSize),
		roots: map[string]flow.RootID{}, ids: map[flow.RootID]string{},
	}
	feeder := model.Component{
		ID: stubID("feeder"), Role: model.Spout, Conf: conf.Config{conf.TopologyMaxSpoutPending.Name: 0},
		Streams: []model.Stream{{ID: model.DefaultStream, Fields: []string{"id", "stream", "values"}, Direct: true}},
	}
	fromFeeder := []model.Input{{Component: feeder.ID, Stream: model.DefaultStream, Grouping: model.Grouping{Kind: model.Direct}}}
	s.own.Inputs = nil
	for _, run := range s.tasks {
		source := model.Component{ID: run.Component, Role: model.Bolt, Inputs: fromFeeder}
		for stream, fields := range b.fields[source.ID] {
			source.Streams = append(source.Streams, model.Stream{ID: stream, Fields: fields})
			s.own.Inputs = append(s.own.Inputs, everyTuple(source.ID, stream))
		}
		if source.Streams != nil {
			s.add(&blueprint.Component{Component: source, New: func() any { return topology.BoltFunc(b.relay) }}, run.First, run.Last)
		}
	}
	s.addStub(&blueprint.Component{Component: feeder, New: func() any { return b }})
	// The bolt runs under another id, since a stub has its own if the bolt feeds itself.
	aliased := s.own
	aliased.ID = stubID("bolt")
	aliased.New = func() any { return &boltWrapper{s.own.New().(topology.Bolt), s} }
	s.addStub(&aliased)
	s.addTap(aliased.ID, topology.BoltFunc(b.tap))
	return b
}

func (b *boltAdapter) handleMessage(ctx context.Context, m *shellwire.Message, _ *running.Worker) {
	var id string
	_ = json.Unmarshal(m.ID, &id) // Only an input without an id has none.
	switch fields, known := b.fields[m.Component][m.Stream]; {
	case m.Stream == shellwire.HeartbeatStream:
		b.parent.sync()
	case m.Stream == shellwire.TickStream: // The runtime makes its own, which may be finer.
		b.parent.send(object{"command": shellwire.Ack, "id": id})
	case !known || len(fields) != len(m.Tuple) || b.wrapper.Context.Components[int32(m.Task)] != m.Component:
		b.parent.report(fmt.Sprintf("a tuple of %d values from task %d does not fit the stream %q of %q, whose fields are %q",
			len(m.Tuple), m.Task, m.Stream, m.Component, fields))
		b.parent.send(object{"command": shellwire.Fail, "id": id})
	default:
		b.mu.Lock()
		b.roots[id] = 0
		b.mu.Unlock()
		b.enqueue(ctx, input{m.Task, topology.String(id), topology.String(m.Stream), topology.Value(shellwire.List(m.Tuple...))})
	}
}

// enqueue sends syncs while it waits, since the parent's heartbeats are stuck behind its tuples.
func (b *boltAdapter) enqueue(ctx context.Context, in input) {
	for ctx.Err() == nil {
		select {
		case b.inputs <- in:
			return
		case <-time.After(keepAliveInterval):
			b.parent.sync()
		}
	}
}

func (b *boltAdapter) Next(ctx context.Context, out *topology.SpoutCollector) error {
	select {
	case in := <-b.inputs:
		out.Track(in.id).To(in.task).Emit(in.id, in.stream, in.values)
	case <-ctx.Done():
	}
	return nil
}

// Settle implements [topology.ConcurrentSettler].
func (b *boltAdapter) Settle(id topology.Value, acked bool) error {
	command := shellwire.Fail
	if acked {
		command = shellwire.Ack
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.ids, b.roots[id.String()])
	delete(b.roots, id.String())
	b.parent.send(object{"command": command, "id": id.String()})
	return nil
}

// relay is the stub of a source task. It emits an input on its original stream.
func (b *boltAdapter) relay(in topology.Tuple, out *topology.Collector) error {
	id, root := in.Value(0).String(), flow.Tuple(in).Roots()[0]
	b.mu.Lock()
	if _, pending := b.roots[id]; pending {
		b.roots[id], b.ids[root] = root, id
	}
	b.mu.Unlock()
	var values []topology.Value
	for v := range in.Value(2).Items() {
		values = append(values, v)
	}
	out.Stream(in.Value(1).String()).Emit(values...)
	return nil
}

// tap passes an emit of the bolt to the parent.
func (b *boltAdapter) tap(in topology.Tuple, _ *topology.Collector) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var anchors []string
	for _, root := range flow.Tuple(in).Roots() {
		if id, pending := b.ids[root]; pending {
			anchors = append(anchors, id)
		}
	}
	message, err := encodeEmit(in, object{"anchors": anchors})
	if err == nil {
		b.parent.write(message)
	}
	return err
}
