package shell

import (
	"context"
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/multilang/inflight"
	"github.com/gale/gale/internal/multilang/session"
	"github.com/gale/gale/topology"
)

// Spout passes each call on to a child, and waits for its sync. On the batched protocol, one call of Next asks for many
// tuples, and acks and fails share one sync.
type Spout struct {
	session    *session.Session
	activation activation
	command    []byte
	batch      inflight.SpoutBatch
}

// NewSpout returns a spout that runs argv.
func NewSpout(argv []string) *Spout { return &Spout{session: &session.Session{Argv: argv}} }

// Open starts the child.
func (s *Spout) Open(task *topology.Task) error { return s.session.Open(task) }

// Close stops the child.
func (s *Spout) Close() error {
	s.session.Close()
	return nil
}

// Next cannot heed its context: the protocol has no way to interrupt a command.
func (s *Spout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if !s.session.Batched {
		return s.runCommand(shellwire.Next, "", out)
	}
	limit := min(s.batch.Limit(), (*taskinfo.Task)(s.session.Task).Info().EmitRoom())
	s.command, _ = s.session.Codec.Append(s.command[:0], shellwire.ValueOf(shellwire.Object{"command": shellwire.Next, "limit": limit})) // Every codec takes this.
	began := time.Now()
	emits, err := s.sendCommand(shellwire.Next, out)
	s.batch.Record(limit, emits, time.Since(began), (*flow.Outbox)(out).HasOverdrawn())
	return err
}

// Ack implements [topology.Acker].
func (s *Spout) Ack(id topology.Value, out *topology.SpoutCollector) error {
	return s.sendOutcome(shellwire.Ack, id, out)
}

// Fail implements [topology.Failer].
func (s *Spout) Fail(id topology.Value, out *topology.SpoutCollector) error {
	return s.sendOutcome(shellwire.Fail, id, out)
}

func (s *Spout) sendOutcome(command string, id topology.Value, out *topology.SpoutCollector) error {
	if !s.session.Batched {
		return s.runCommand(command, id.String(), out)
	}
	s.command = s.session.Codec.AppendCommand(s.command[:0], command, id.String())
	s.session.Hold(s.command)
	return nil
}

// FlushAcks implements taskinfo.AckBuffer.
func (s *Spout) FlushAcks(out *flow.Outbox) error {
	if !s.session.Batched {
		return nil
	}
	return s.runCommand(shellwire.Sync, "", (*topology.SpoutCollector)(out))
}

// Activate implements [topology.Activator].
func (s *Spout) Activate(out *topology.SpoutCollector) error {
	return s.setActive(shellwire.Activate, out)
}

// Deactivate implements [topology.Activator].
func (s *Spout) Deactivate(out *topology.SpoutCollector) error {
	return s.setActive(shellwire.Deactivate, out)
}

func (s *Spout) runCommand(command, id string, out *topology.SpoutCollector) error {
	s.command = s.session.Codec.AppendCommand(s.command[:0], command, id)
	_, err := s.sendCommand(command, out)
	return err
}

// sendCommand sends the encoded command, and handles the child's messages up to its sync.
func (s *Spout) sendCommand(name string, out *topology.SpoutCollector) (emits int, err error) {
	err = s.session.Send(s.command)
	if err == nil {
		emits, err = s.awaitSync(out)
	}
	if err == nil && s.activation == unanswered {
		err = s.settleActivation(out)
	}
	if err != nil {
		return emits, s.explain(name, err)
	}
	return emits, nil
}

func (s *Spout) awaitSync(out *topology.SpoutCollector) (emits int, err error) {
	for synced := false; err == nil && !synced; {
		synced, err = s.handleMessage(out, &emits)
	}
	return emits, err
}

// explain kills the child, and returns the error for its task to crash with.
func (s *Spout) explain(command string, err error) error {
	return fmt.Errorf("waiting for the sync that ends the command %q: %w", command, s.session.KillAndExplain(err))
}

// handleMessage reads and handles the child's next message.
func (s *Spout) handleMessage(out *topology.SpoutCollector, emits *int) (synced bool, err error) {
	m, err := s.session.Receive()
	if err != nil {
		return false, err
	}
	switch m.Command {
	case shellwire.Sync:
		return true, nil
	case shellwire.Emit:
		*emits++
		tasks, err := emit(m, out)
		if err != nil {
			return false, explainEmit(m, err)
		}
		if err := s.session.SendTaskIDs(m, tasks); err != nil {
			return false, err
		}
	case shellwire.Error, "": // The second is printed text that happens to be JSON.
	default:
		return false, fmt.Errorf("the child sent the command %q, which spouts do not have", m.Command)
	}
	// A child that emits without end must not keep its task from stopping.
	return false, s.session.Task.Context().Err()
}

func emit(m *shellwire.Message, out *topology.SpoutCollector) (tasks []int, err error) {
	defer flow.CatchMisuse(&err)
	stream := out.Stream(m.Stream).To(m.Task)
	if len(m.ID) > 0 {
		stream = stream.Track(topology.String(string(m.ID)))
	}
	return stream.Emit(tupleOf(m)...), nil
}
