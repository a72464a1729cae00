package session

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/python"
)

// offerProtocol puts gale's Python modules on the path of a child that is yet to start, and tells it which protocol it
// may speak beside Storm's.
func (s *Session) offerProtocol(cmd *exec.Cmd, info *taskinfo.Info) (err error) {
	// A trace is for people, who know Storm's messages and could not read the short forms.
	s.offersBatching = !s.Managed && conf.ShellBatched.Get(info.Conf) && !conf.ShellTrace.Get(info.Conf) && s.Codec != (shellwire.MessagePack{Pyleus: true})
	switch {
	case s.Managed:
		cmd.Env = append(cmd.Env, fmt.Sprint(shellwire.ManagedEnv, "=", shellwire.ManagedVersion))
	case s.offersBatching:
		cmd.Env = append(cmd.Env, fmt.Sprint(shellwire.BatchedEnv, "=", shellwire.BatchedVersion))
	default:
		return nil
	}
	s.moduleDir, err = os.MkdirTemp(info.PidDir, "python-")
	if err != nil {
		return err
	}
	cmd.Env = python.WithPath(cmd.Env, s.moduleDir)
	return python.WritePath(s.moduleDir)
}

// acceptProtocol checks the protocol that the child has named in its answer to the handshake, and switches to it.
func (s *Session) acceptProtocol(answer *shellwire.Message) error {
	switch {
	case s.Managed && answer.Managed != shellwire.ManagedVersion:
		return fmt.Errorf("%s is set, but the child does not speak that protocol; it needs the Python package gale, or pystorm 3.1 from its environment", conf.ShellManaged.Name)
	case s.Managed:
		shellwire.ExpectTyped(s.reader, answer.NarrowIntegers)
	case answer.Batched == 0:
	case answer.Batched != shellwire.BatchedVersion || !s.offersBatching:
		return fmt.Errorf("the child accepts version %d of the batched protocol, which %s does not offer", answer.Batched, shellwire.BatchedEnv)
	default:
		s.Batched = true
		s.reader.ExpectBatched()
	}
	return nil
}
