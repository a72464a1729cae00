package shellchild

import (
	"context"
	"strconv"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
)

// maxPerNext is small, because Storm without ackers nests a call for each emit.
const maxPerNext = 32

// spoutAdapter answers the parent with the tuples that the spout has ready, and never waits for the spout. It is
// itself the tap, a bolt that keeps each tracked tuple until the parent has acked or failed it.
type spoutAdapter struct {
	wrapper *wrapperTopology
	parent  *parent
	ready   chan emit

	// These belong to the tap.
	tapCtx context.Context
	lastID int64
	// These belong to the goroutine that reads the parent's messages.
	pending map[int64]emit
	active  bool
}

type emit struct {
	message []byte
	// id is 0 for a tuple that is not tracked.
	id   int64
	kept topology.Tuple
	out  *topology.Async
}

func newSpoutAdapter(s *wrapperTopology, p *parent) *spoutAdapter {
	side := &spoutAdapter{wrapper: s, parent: p, ready: make(chan emit, queueSize), pending: map[int64]emit{}}
	s.add(&s.own, s.Context.Task, s.Context.Task)
	s.addTap(s.own.ID, side)
	return side
}

func (s *spoutAdapter) Open(tap *topology.Task) error {
	s.tapCtx = tap.Context()
	return nil
}

func (s *spoutAdapter) Execute(in topology.Tuple, out *topology.Collector) (err error) {
	e, m := emit{out: out.Async()}, object{}
	if len(flow.Tuple(in).Roots()) > 0 {
		s.lastID++
		e.id, m["id"] = s.lastID, strconv.FormatInt(s.lastID, 10)
	}
	e.message, err = encodeEmit(in, m)
	if err != nil {
		return err
	}
	if e.id != 0 {
		e.kept = in.Keep()
	}
	select {
	case s.ready <- e:
	case <-s.tapCtx.Done():
	}
	return nil
}

func (s *spoutAdapter) handleMessage(_ context.Context, m *shellwire.Message, worker *running.Worker) {
	defer s.parent.sync()
	switch e, known := s.pending[m.Input]; m.Command {
	case shellwire.Activate, shellwire.Deactivate:
		s.activate(worker, m.Command == shellwire.Activate)
	case shellwire.Next:
		s.activate(worker, true) // Before 1.1, Storm does not say.
		for range min(len(s.ready), maxPerNext) {
			e := <-s.ready
			s.parent.write(e.message)
			if e.id != 0 {
				s.pending[e.id] = emit{kept: e.kept, out: e.out}
			}
		}
	case shellwire.Ack, shellwire.Fail:
		delete(s.pending, m.Input)
		if known && m.Command == shellwire.Ack {
			e.out.Ack(e.kept)
		} else if known {
			e.out.Fail(e.kept)
		}
	}
}

func (s *spoutAdapter) activate(worker *running.Worker, active bool) {
	if s.active != active {
		s.active = active
		worker.Direct(s.wrapper.directive(active))
	}
}
