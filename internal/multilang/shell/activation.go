package shell

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/multilang/child"
	"github.com/gale/gale/internal/multilang/session"
	"github.com/gale/gale/topology"
)

// activation is what a spout knows of its child's support for activate and deactivate.
//
// Storm sends those commands from 1.1 on, and JStorm never does. The handshake does not tell whether a library knows
// them, so the first activate is a trial. An older library does one of three things:
//
//   - It answers with a sync, and needs nothing more.
//   - It stays silent. So does a slow handler, which must not get next before it is done. The trial therefore lasts for
//     the whole time-out, after which Storm would kill the child, unless the library is known to be old or the
//     child is seen to wait for input. If the sync comes even later, the command after it gets two. A timer may log or
//     emit all the while, so for a library that is known to be old, output does not prolong the trial.
//   - It exits. So may a handler that fails, and that spout must not run without its activation. A second child is
//     therefore sent a command that no library knows. Only if that one exits too is the library at fault.
type activation int

const (
	untried activation = iota
	supported
	// unanswered lasts from a silent trial to the end of the next command.
	unanswered
	unsupported
)

// unknownCommand is a command that no library has.
const unknownCommand = "gale-probe"

// shortTrial is how long a library that is known to be old has for a sync.
const shortTrial = time.Second

func (s *Spout) setActive(command string, out *topology.SpoutCollector) error {
	switch {
	case s.activation == supported || s.session.Batched:
		return s.runCommand(command, "", out)
	case s.activation == untried:
		return s.tryActivation(command, out)
	}
	return nil
}

func (s *Spout) tryActivation(command string, out *topology.SpoutCollector) error {
	timeout := s.session.Timeout
	log := s.session.Task.Logger()
	notify := sync.OnceFunc(func() {
		log.Info(fmt.Sprintf("waiting until the spout answers %q, which libraries from before Storm 1.1 never do, or is silent for %v", command, timeout))
	})
	// A child that keeps logging is never silent.
	notice := time.AfterFunc(3*shortTrial, notify)
	known := s.hasSilentLibrary()
	if known {
		s.session.Deadline = time.Now().Add(shortTrial)
	}
	s.session.OnSilence = func() bool {
		if known || s.session.Process.AwaitsInput() {
			s.session.Timeout = 0
		} else {
			notify()
		}
		return true
	}
	emits, err := s.tryCommand(command, out)
	notice.Stop()
	s.session.Timeout, s.session.OnSilence, s.session.Deadline = timeout, nil, time.Time{}
	switch {
	case err == nil:
		s.activation = supported
		return nil
	case errors.Is(err, session.ErrNoAnswer):
		s.activation = unanswered
		return nil
	case emits > 0 || !s.mayHaveRefused(command, err):
		return s.explain(command, err)
	}
	failure := s.explain(command, err)
	if err := s.restart(); err != nil {
		return err
	}
	if _, err := s.tryCommand(unknownCommand, out); !s.mayHaveRefused(unknownCommand, err) {
		return failure
	}
	s.giveUpActivation("exits at")
	return s.restart()
}

func (s *Spout) tryCommand(command string, out *topology.SpoutCollector) (emits int, err error) {
	err = s.session.Send(s.session.Codec.AppendCommand(nil, command, ""))
	if err != nil {
		return 0, err
	}
	return s.awaitSync(out)
}

// mayHaveRefused reports whether the child has exited, and has not reported another reason than the command.
func (s *Spout) mayHaveRefused(command string, err error) bool {
	return errors.Is(err, child.ErrGone) && (s.session.LastError == "" || strings.Contains(s.session.LastError, command))
}

// restart replaces a child that has emitted nothing, so the task need not crash.
func (s *Spout) restart() error {
	s.session.Close()
	fresh := &session.Session{Argv: s.session.Argv}
	if err := fresh.Open(s.session.Task); err != nil {
		return err
	}
	s.session = fresh
	return nil
}

// settleActivation ends the state unanswered, once the child has sent a sync.
func (s *Spout) settleActivation(out *topology.SpoutCollector) error {
	timeout := s.session.Timeout
	s.session.Timeout, s.session.Deadline = 0, time.Now().Add(shortTrial)
	_, err := s.awaitSync(out)
	s.session.Timeout, s.session.Deadline = timeout, time.Time{}
	s.activation = supported
	if errors.Is(err, session.ErrNoAnswer) {
		s.giveUpActivation("does not answer")
		return nil
	}
	return err
}

func (s *Spout) giveUpActivation(manner string) {
	s.activation = unsupported
	s.session.Task.Logger().Info("the spout's library " + manner + ` the command "` + shellwire.Activate +
		`", as those from before Storm 1.1 do; it runs without activate and deactivate`)
}

// hasSilentLibrary reports whether the child is JavaScript beside node-storm, or beside a storm.js without activate.
func (s *Spout) hasSilentLibrary() bool {
	isJavaScript := func(word string) bool { return filepath.Base(word) == "node" || filepath.Ext(word) == ".js" }
	if !slices.ContainsFunc(s.session.Argv, isJavaScript) {
		return false
	}
	dir := (*taskinfo.Task)(s.session.Task).Info().ResourceDir
	if library, err := os.ReadFile(filepath.Join(dir, "storm.js")); err == nil && bytes.Contains(library, []byte(shellwire.Activate)) {
		return false
	} else if bytes.Contains(library, []byte("handleNewCommand")) {
		return true
	}
	_, err := os.Stat(filepath.Join(dir, "node_modules", "node-storm"))
	return err == nil
}
