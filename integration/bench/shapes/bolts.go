package shapes

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/gale/gale/integration/bench/board"
	"github.com/gale/gale/topology"
)

// boardUser is embedded in each spout and bolt, and opens the scoreboard for it.
type boardUser struct {
	dir   string
	board *board.Board
}

func (m *boardUser) Open(task *topology.Task) (err error) {
	if err := board.SignIn(m.dir, task.Component(), task.ID()); err != nil {
		return err
	}
	m.board, err = board.Open(m.dir)
	return err
}

func (m *boardUser) Close() error { return m.board.Close() }

type relay struct{ boardUser }

func (*relay) Execute(in topology.Tuple, out *topology.Collector) error {
	out.Emit(in.Value(0))
	return nil
}

type split struct{ boardUser }

func (*split) Execute(in topology.Tuple, out *topology.Collector) error {
	for word := range strings.SplitSeq(in.Value(0).String(), " ") {
		out.Emit(topology.String(word))
	}
	return nil
}

type sink struct {
	boardUser
	arrived *board.Cell
}

func (s *sink) Open(task *topology.Task) error {
	if err := s.boardUser.Open(task); err != nil {
		return err
	}
	s.arrived = &s.board.Arrived[task.Index()]
	return nil
}

func (s *sink) Execute(topology.Tuple, *topology.Collector) error {
	s.arrived.N++
	return nil
}

type countSink struct {
	sink
	counts map[string]int
}

func (s *countSink) Execute(in topology.Tuple, _ *topology.Collector) error {
	s.counts[in.Value(0).String()]++
	s.arrived.N++
	return nil
}

type stateSink struct {
	sink
	counts *topology.State[int]
}

func (s *stateSink) Open(task *topology.Task) error {
	s.counts = topology.NewState[int](task, "counts")
	return s.sink.Open(task)
}

func (s *stateSink) Execute(in topology.Tuple, _ *topology.Collector) error {
	*s.counts.At(in.Key())++
	s.arrived.N++
	return nil
}

type latencySink struct{ sink }

func (s *latencySink) Execute(in topology.Tuple, _ *topology.Collector) error {
	ring := &s.board.Latencies
	ring[int(s.arrived.N)%len(ring)] = time.Now().UnixNano() - in.Value(0).Int64()
	s.arrived.N++
	return nil
}

type stalledSink struct{ sink }

func (s *stalledSink) Execute(topology.Tuple, *topology.Collector) error {
	s.arrived.N++
	for atomic.LoadInt64(&s.board.Stop.N) == 0 {
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}
