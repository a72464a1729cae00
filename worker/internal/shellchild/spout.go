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

// spoutSide answers the parent with what the spout has ready, and never waits for it.
// Its tap keeps each tracked tuple until the parent has settled it.
type spoutSide struct {
	stage  *stage
	parent *parent
	ready  chan emit

	// These belong to the tap.
	life   context.Context
	lastID int64
	// These belong to the goroutine that hears the parent.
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

func newSpoutSide(s *stage, p *parent) *spoutSide {
	side := &spoutSide{stage: s, parent: p, ready: make(chan emit, queued), pending: map[int64]emit{}}
	s.add(&s.own, s.Context.Task, s.Context.Task)
	s.addTap(s.own.ID, side)
	return side
}

func (s *spoutSide) Open(tap *topology.Task) error {
	s.life = tap.Context()
	return nil
}

func (s *spoutSide) Execute(in topology.Tuple, out *topology.Collector) (err error) {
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
	case <-s.life.Done():
	}
	return nil
}

func (s *spoutSide) hear(_ context.Context, m *shellwire.Message, h *running.Host) {
	defer s.parent.sync()
	switch e, known := s.pending[m.Input]; m.Command {
	case shellwire.Activate, shellwire.Deactivate:
		s.activate(h, m.Command == shellwire.Activate)
	case shellwire.Next:
		s.activate(h, true) // Before 1.1, Storm does not say.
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

func (s *spoutSide) activate(h *running.Host, active bool) {
	if s.active != active {
		s.active = active
		h.Direct(s.stage.directive(active))
	}
}
