package shell

import (
	"context"
	"fmt"

	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/topology"
)

// Spout passes each call on to a child, and waits for its sync.
type Spout struct {
	session session
	command []byte
}

// NewSpout returns a spout that runs argv.
func NewSpout(argv []string) *Spout { return &Spout{session: session{argv: argv}} }

// Open starts the child.
func (s *Spout) Open(task *topology.Task) error { return s.session.open(task) }

// Close stops the child.
func (s *Spout) Close() error {
	s.session.close()
	return nil
}

// Next cannot heed its context: the protocol has no way to interrupt a command.
func (s *Spout) Next(_ context.Context, out *topology.SpoutCollector) error {
	return s.runCommand(shellwire.Next, "", out)
}

// Ack implements [topology.Acker].
func (s *Spout) Ack(id topology.Value, out *topology.SpoutCollector) error {
	return s.runCommand(shellwire.Ack, id.String(), out)
}

// Fail implements [topology.Failer].
func (s *Spout) Fail(id topology.Value, out *topology.SpoutCollector) error {
	return s.runCommand(shellwire.Fail, id.String(), out)
}

// Activate implements [topology.Activator].
func (s *Spout) Activate(out *topology.SpoutCollector) error {
	return s.runCommand(shellwire.Activate, "", out)
}

// Deactivate implements [topology.Activator].
func (s *Spout) Deactivate(out *topology.SpoutCollector) error {
	return s.runCommand(shellwire.Deactivate, "", out)
}

func (s *Spout) runCommand(command, id string, out *topology.SpoutCollector) error {
	s.command = s.session.codec.AppendCommand(s.command[:0], command, id)
	err := s.session.send(s.command)
	for synced := false; err == nil && !synced; {
		synced, err = s.handleMessage(out)
	}
	if err != nil {
		return fmt.Errorf("waiting for the sync that ends the command %q: %w", command, s.session.killAndExplain(err))
	}
	return nil
}

// handleMessage reads and handles the child's next message.
func (s *Spout) handleMessage(out *topology.SpoutCollector) (synced bool, err error) {
	m, err := s.session.receive()
	if err != nil {
		return false, err
	}
	switch m.Command {
	case shellwire.Sync:
		return true, nil
	case shellwire.Emit:
		stream := out.Stream(m.Stream).To(m.Task)
		if len(m.ID) > 0 {
			stream = stream.Track(topology.String(string(m.ID)))
		}
		if err := s.session.sendTaskIDs(m, stream.Emit(tupleOf(m)...)); err != nil {
			return false, err
		}
	case shellwire.Error, "": // The second is printed text that happens to be JSON.
	default:
		return false, fmt.Errorf("the child sent the command %q, which spouts do not have", m.Command)
	}
	// A child that emits without end must not keep its task from stopping.
	return false, s.session.task.Context().Err()
}
