package flow

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gale/gale/internal/model"
)

// Graph is a topology with its names resolved. All workers derive the same one.
type Graph struct {
	Components []*Component
	// Streams is indexed by Stream.Index, which stands for the stream on the wire.
	Streams []*Stream
}

// Component is a spout or a bolt, with its tasks.
type Component struct {
	*model.Component
	// First and Last are the lowest and the highest task id.
	First, Last int
	Outputs     []*Stream
	// Sources are the components that feed this one, without those that close a cycle.
	Sources []*Component
	// Feedback are the components that feed this one by an edge that closes a cycle.
	Feedback []*Component
	// HasWatermarks says that the component declares watermarks, or is downstream of one that does.
	HasWatermarks bool
	// ReportsTimes marks a bolt that assigns event times, if all spouts upstream are partitioned and no bolt
	// upstream assigns times. It reports each time to those spouts, which know the partitions and so can compute
	// the watermark. RelaysTimes marks all components upstream of such a bolt.
	ReportsTimes, RelaysTimes bool
	// Hosted says that a component host runs the tasks, and not the worker itself.
	Hosted bool
	// senders is the number of tasks that share each of this component's inboxes.
	senders int
	// stateful says that the bolt has keyed state that is checkpointed. See [Graph.SetStateful].
	stateful atomic.Bool
}

// Tasks returns the component's task ids, in rising order.
func (c *Component) Tasks() []int {
	tasks := make([]int, c.Count())
	for i := range tasks {
		tasks[i] = c.First + i
	}
	return tasks
}

// IsSpout reports whether the component is a spout.
func (c *Component) IsSpout() bool { return c.Role == model.Spout }

// Count is the number of tasks.
func (c *Component) Count() int { return c.Last - c.First + 1 }

// Has reports whether task is one of the component's.
func (c *Component) Has(task int) bool { return c.First <= task && task <= c.Last }

// IsFeedback reports whether the tuples of a sender come round a cycle.
func (c *Component) IsFeedback(sender int) bool {
	return slices.ContainsFunc(c.Feedback, func(source *Component) bool { return source.Has(sender) })
}

// Stream is an output of a component.
type Stream struct {
	model.Stream
	Index         uint32
	Source        *Component
	subscriptions []*subscription
}

func (s *Stream) String() string { return fmt.Sprintf("stream %q of %q", s.ID, s.Source.ID) }

// Feeds reports whether bolt subscribes to the stream.
func (s *Stream) Feeds(bolt *Component) bool { return s.subscriptionOf(bolt) != nil }

// KeyFields returns the positions of the fields by which a bolt groups the stream, or nil if its tuples have no key.
func (s *Stream) KeyFields(bolt string) []int {
	for _, sub := range s.subscriptions {
		if sub.bolt.ID == bolt && sub.grouping != model.PartialKey {
			return sub.key
		}
	}
	return nil
}

// ClosesCycle reports whether bolt subscribes to the stream by an edge that closes a cycle.
func (s *Stream) ClosesCycle(bolt *Component) bool {
	sub := s.subscriptionOf(bolt)
	return sub != nil && sub.closesCycle
}

func (s *Stream) subscriptionOf(bolt *Component) *subscription {
	for _, sub := range s.subscriptions {
		if sub.bolt == bolt {
			return sub
		}
	}
	return nil
}

// subscription is one bolt's input from a stream. key has the indexes of the fields that it groups by.
type subscription struct {
	bolt     *Component
	grouping model.GroupingKind
	key      []int
	// closesCycle marks a back edge. Waiting for credit there could deadlock.
	closesCycle bool
}

// NewGraph resolves a topology against its task numbering.
func NewGraph(t *model.Topology, tasks []model.ComponentTasks) (*Graph, error) {
	g := &Graph{}
	byID := map[string]*Component{}
	for i := range t.Components {
		c := &Component{Component: &t.Components[i], First: 1}
		byID[c.ID] = c
		g.Components = append(g.Components, c)
	}
	for _, numbered := range tasks {
		if c := byID[numbered.Component]; c != nil {
			c.First, c.Last = int(numbered.First), int(numbered.Last)
		}
		if numbered.Last > maxTask {
			return nil, fmt.Errorf("the topology has more than %d tasks; lower its parallelism", maxTask)
		}
	}
	slices.SortFunc(g.Components, func(a, b *Component) int { return strings.Compare(a.ID, b.ID) })
	for _, c := range g.Components {
		if len(c.Streams) > maxStreams {
			return nil, fmt.Errorf("%s %q has more than %d streams; tell its tuples apart by a field instead", c.Role, c.ID, maxStreams)
		}
		byName := func(a, b model.Stream) int { return strings.Compare(a.ID, b.ID) }
		for _, declared := range slices.SortedFunc(slices.Values(c.Streams), byName) {
			s := &Stream{Stream: declared, Index: uint32(len(g.Streams)), Source: c}
			g.Streams = append(g.Streams, s)
			c.Outputs = append(c.Outputs, s)
		}
	}
	for _, c := range g.Components {
		for _, in := range c.Inputs {
			if err := c.subscribe(byID[in.Component], in); err != nil {
				return nil, err
			}
		}
	}
	g.findCycles()
	for _, c := range g.Components {
		if c.DeclaresWatermarks() {
			c.markHasWatermarks()
			c.markReporting()
		}
	}
	return g, nil
}

func (c *Component) subscribe(source *Component, in model.Input) error {
	if source == nil {
		return fmt.Errorf("bolt %q reads from %q, which is not a component", c.ID, in.Component)
	}
	at := slices.IndexFunc(source.Outputs, func(s *Stream) bool { return s.ID == in.Stream })
	if at < 0 {
		return fmt.Errorf("bolt %q reads stream %q, which %q does not declare", c.ID, in.Stream, in.Component)
	}
	stream := source.Outputs[at]
	sub := &subscription{bolt: c, grouping: in.Grouping.Kind}
	for _, field := range in.Grouping.Fields {
		index := slices.Index(stream.Fields, field)
		if index < 0 {
			return fmt.Errorf("bolt %q groups by %q, but %v has the fields %q", c.ID, field, stream, stream.Fields)
		}
		sub.key = append(sub.key, index)
	}
	if c.Count() > 0 {
		stream.subscriptions = append(stream.subscriptions, sub)
	}
	return nil
}

// findCycles walks depth first from the spouts, and marks the edges that lead back into the path.
func (g *Graph) findCycles() {
	onPath, seen := map[*Component]bool{}, map[*Component]bool{}
	var visit func(*Component)
	visit = func(c *Component) {
		if seen[c] {
			return
		}
		seen[c], onPath[c] = true, true
		for _, stream := range c.Outputs {
			for _, sub := range stream.subscriptions {
				sub.closesCycle = onPath[sub.bolt]
				if !sub.closesCycle && !slices.Contains(sub.bolt.Sources, c) {
					sub.bolt.Sources = append(sub.bolt.Sources, c)
					sub.bolt.senders += c.Count()
				}
				if sub.closesCycle && !slices.Contains(sub.bolt.Feedback, c) {
					sub.bolt.Feedback = append(sub.bolt.Feedback, c)
				}
				visit(sub.bolt)
			}
		}
		onPath[c] = false
	}
	for _, kind := range []model.Role{model.Spout, model.Bolt} {
		for _, c := range g.Components {
			if c.Role == kind {
				visit(c)
			}
		}
	}
}

// SetStateful names the bolts whose fields groupings go by [Network.SchemeOf] from now on. That is known only once their
// tasks have opened, and every worker learns it before any of its tasks emits in an attempt.
func (g *Graph) SetStateful(ids []string) {
	for _, c := range g.Components {
		c.stateful.Store(slices.Contains(ids, c.ID))
	}
}

// Has reports whether there is a component with this id.
func (g *Graph) Has(id string) bool {
	return slices.ContainsFunc(g.Components, func(c *Component) bool { return c.ID == id })
}

// ComponentOf returns the spout or bolt that task belongs to, or nil.
func (g *Graph) ComponentOf(task int) *Component {
	for _, c := range g.Components {
		if c.Has(task) {
			return c
		}
	}
	return nil
}
