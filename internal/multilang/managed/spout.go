package managed

import (
	"context"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/multilang/inflight"
	"github.com/gale/gale/topology"
)

// Spout passes each call on to a child. One call of Next asks for many tuples, and acks and fails go together.
type Spout struct {
	argv   []string
	client client
	batch  inflight.SpoutBatch
	// outcomes are the ids of the trees that have ended, negated for those that have failed.
	outcomes []value.Value
	emitted  int
}

// Open starts the child.
func (s *Spout) Open(task *topology.Task) error {
	_, err := s.client.open(task, s.argv)
	if err == nil {
		s.client.watchExit()
	}
	return err
}

// Close stops the child.
func (s *Spout) Close() error {
	s.client.close()
	return nil
}

// Next cannot heed its context, since a request cannot be interrupted.
func (s *Spout) Next(context.Context, *topology.SpoutCollector) error {
	limit, began := min(s.batch.Limit(), s.client.info.EmitRoom()), time.Now()
	s.emitted = 0
	result, err := s.client.call("next", object{"limit": limit}, s.apply)
	s.batch.Record(limit, s.emitted, time.Since(began), s.client.info.Out.HasOverdrawn())
	if err == nil && result.flag("ended") {
		return topology.ErrEnd
	}
	return err
}

// Ack implements [topology.Acker].
func (s *Spout) Ack(id topology.Value, _ *topology.SpoutCollector) error {
	s.outcomes = append(s.outcomes, value.Value(id))
	return nil
}

// Fail implements [topology.Failer].
func (s *Spout) Fail(id topology.Value, _ *topology.SpoutCollector) error {
	s.outcomes = append(s.outcomes, value.Int64(-id.Int64()))
	return nil
}

// FlushAcks implements taskinfo.AckBuffer.
func (s *Spout) FlushAcks(*flow.Outbox) error {
	outcomes := shellwire.List(s.outcomes...)
	s.outcomes = s.outcomes[:0]
	_, err := s.client.call("outcomes", object{"ids": outcomes}, s.apply)
	return err
}

// Activate implements [topology.Activator].
func (s *Spout) Activate(*topology.SpoutCollector) error {
	_, err := s.client.call("activate", nil, s.apply)
	return err
}

// Deactivate implements [topology.Activator].
func (s *Spout) Deactivate(*topology.SpoutCollector) error {
	_, err := s.client.call("deactivate", nil, s.apply)
	return err
}

func (s *Spout) apply(action value.Value) (err error) {
	defer flow.CatchMisuse(&err)
	out := s.client.info.Out
	if action.Kind() == value.KindList {
		s.emitted++
		out.Emit(out.DefaultRoute(), 0, action.Items())
		return nil
	}
	f := fieldsOf(action)
	id, options := value.Int64(f.integer("id")), flow.EmitOptions{Tracked: f.integer("id") > 0, Direct: int32(f.integer("task"))}
	out.SetTime(f.instant("time"))
	defer out.SetTime(0)
	switch f.text("do") {
	case doEmit:
		s.emitted++
		out.Route(streamOf(f)).EmitFromSpout(options, id, f.list("tuple"))
	case doReject:
		s.emitted++
		out.Route(streamOf(f)).RejectFromSpout(options, id, flow.DeadLetter{Kind: flow.Rejected, Reason: errorOf(f), Record: f.get("record"), Position: f.text("position")})
	case doReached:
		out.SetMaxEventTime(f.instant("time"))
	case doPartitions:
		var partitions []topology.Partition
		for _, reported := range f.list("partitions") {
			p := fieldsOf(reported)
			partitions = append(partitions, topology.Partition{Name: p.text("name"), Done: p.integer("done"), End: p.integer("end")})
		}
		s.client.session.Task.ReportPartitions(partitions...)
	default:
		return errUnknownAction(action)
	}
	return nil
}

// ReplayingSpout is a [Spout] whose child saves its positions in checkpoints.
type ReplayingSpout struct{ *Spout }

// Positions implements [topology.Replayer].
func (s ReplayingSpout) Positions() (map[string]topology.Value, error) {
	result, err := s.client.call("positions", nil, nil)
	positions := map[string]topology.Value{}
	for _, position := range result.list("positions") {
		positions[fieldsOf(position).text("name")] = topology.Value(fieldsOf(position).get("value"))
	}
	return positions, err
}

// Resume implements [topology.Replayer].
func (s ReplayingSpout) Resume(positions map[string]topology.Value) error {
	return s.sendPositions("resume", positions)
}

// Checkpointed implements [topology.CheckpointListener].
func (s ReplayingSpout) Checkpointed(positions map[string]topology.Value) error {
	return s.sendPositions("checkpointed", positions)
}

func (s ReplayingSpout) sendPositions(command string, positions map[string]topology.Value) error {
	var list []any
	for name, position := range positions {
		list = append(list, object{"name": name, "value": value.Value(position)})
	}
	_, err := s.client.call(command, object{"positions": list}, nil)
	return err
}
