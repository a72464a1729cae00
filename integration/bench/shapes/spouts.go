package shapes

import (
	"context"
	"time"

	"github.com/gale/gale/topology"
)

// source counts what a spout emits, and what becomes of it.
type source struct {
	boardUser
	tracked     bool
	next, limit int64
}

func (s *source) ended() bool {
	return s.board.Stop.N != 0 || s.next == s.limit && s.limit > 0
}

func (s *source) emit(v topology.Value, out *topology.SpoutCollector) {
	if s.tracked {
		out.Track(topology.Int64(s.next)).Emit(v)
	} else {
		out.Emit(v)
	}
	s.next++
	s.board.Emitted.N = s.next
}

func (s *source) Ack(topology.Value, *topology.SpoutCollector) error {
	s.board.Acked.N++
	return nil
}

func (s *source) Fail(topology.Value, *topology.SpoutCollector) error {
	s.board.Failed.N++
	return nil
}

func (s *source) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int64(s.next)}, nil
}

func (s *source) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		s.next = next.Int64()
	}
	return nil
}

// Checkpointed counts checkpoints, in the cell that an acked spout uses for its acks.
func (s *source) Checkpointed(map[string]topology.Value) error { return s.Ack(topology.Value{}, nil) }

// textSpout emits its texts in turn. Their number is a power of two.
type textSpout struct {
	source
	texts []string
}

func (s *textSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.ended() {
		return topology.ErrEnd
	}
	s.emit(topology.String(s.texts[int(s.next)&(len(s.texts)-1)]), out)
	return nil
}

// timestampSpout emits the time, 900 times a second.
type timestampSpout struct {
	source
	ticks <-chan time.Time
}

func (s *timestampSpout) Open(task *topology.Task) error {
	s.ticks = time.Tick(time.Second / 900)
	return s.source.Open(task)
}

func (s *timestampSpout) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if s.ended() {
		return topology.ErrEnd
	}
	select {
	case <-s.ticks:
		s.emit(topology.Int64(time.Now().UnixNano()), out)
	case <-ctx.Done():
	}
	return nil
}

type idleSpout struct{ source }

func (*idleSpout) Next(ctx context.Context, _ *topology.SpoutCollector) error {
	<-ctx.Done()
	return nil
}
