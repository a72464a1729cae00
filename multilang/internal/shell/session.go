// Package shell is the parent's side of shell spouts and bolts.
package shell

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/taskinfo"
	"github.com/gale/gale/multilang/internal/child"
	"github.com/gale/gale/multilang/internal/protocol"
	"github.com/gale/gale/topology"
)

const (
	// beat is the silence after which an idle bolt gets a heartbeat.
	beat = time.Second
	// minStartTimeout leaves an interpreter time for its imports.
	minStartTimeout = 2 * time.Minute
)

// session is the conversation with one child. One goroutine at a time reads from it.
type session struct {
	argv    []string
	task    *topology.Task
	process *child.Process
	reader  *protocol.Reader
	pidFile string
	timeout time.Duration
	// onQuiet, if set, is called after each beat of silence. It reports whether the child owes an answer.
	onQuiet func() bool

	message protocol.Message
	answer  []byte
}

func (s *session) open(task *topology.Task) error {
	info := (*taskinfo.Task)(task).Info()
	if serializer := conf.TopologyMultilangSerializer; !strings.HasSuffix(serializer.Get(info.Conf), ".storm.multilang.JsonSerializer") {
		return fmt.Errorf("%s is %s, but gale speaks only JSON to shell components: unset the key",
			serializer.Name, serializer.Get(info.Conf))
	}
	handshake, err := protocol.AppendHandshake(nil, setup(info))
	if err != nil {
		return fmt.Errorf("pass the configuration to %q: %w", s.argv, err)
	}
	cmd := exec.Command(s.argv[0], s.argv[1:]...)
	if _, err := os.Stat(info.ResourceDir); !errors.Is(err, fs.ErrNotExist) {
		cmd.Dir = info.ResourceDir
	}
	if s.process, err = child.Start(cmd, task.Logger()); err != nil {
		return fmt.Errorf("start %q: %w", s.argv, err)
	}
	s.task, s.reader = task, protocol.NewReader(s, func(text []byte) {
		task.Logger().Info(fmt.Sprintf("%.4096s", text), "from", "stdout")
	})

	timeout := subprocessTimeout(info.Conf)
	s.timeout = max(timeout, minStartTimeout)
	s.process.Queue(handshake)
	m, err := s.receive()
	if err == nil && m.Pid == 0 {
		err = errors.New("the child's answer to the handshake has no pid")
	}
	if err != nil {
		return s.explain(err)
	}
	s.timeout, s.pidFile = timeout, filepath.Join(info.PidDir, strconv.Itoa(m.Pid))
	return nil
}

func subprocessTimeout(c conf.Config) time.Duration {
	seconds, ok := conf.TopologySubprocessTimeoutSecs.Lookup(c)
	if !ok {
		seconds = conf.SupervisorWorkerTimeoutSecs.Get(c)
	}
	return time.Duration(seconds) * time.Second
}

// Read feeds s.reader. Only time that is spent here counts against the child,
// so neither backpressure nor a pause between commands can make it look hung.
func (s *session) Read(buf []byte) (int, error) {
	for owed := time.Duration(0); owed <= s.timeout; {
		n, err := s.process.Read(buf, beat)
		if !errors.Is(err, child.ErrQuiet) {
			return n, err
		}
		if err := s.task.Context().Err(); err != nil {
			return 0, err
		}
		if s.onQuiet == nil || s.onQuiet() {
			owed += beat
		}
	}
	return 0, fmt.Errorf("the child gave no answer for %v and was killed (if it is only slow, raise %s)",
		s.timeout, conf.TopologySubprocessTimeoutSecs.Name)
}

// receive returns the next message, valid until the next call. It deals with
// logs and metrics itself, and reports an error before it returns it.
func (s *session) receive() (*protocol.Message, error) {
	for m := &s.message; ; {
		if err := s.reader.Read(m); err != nil {
			return nil, err
		}
		switch m.Command {
		case protocol.Log:
			s.task.Logger().Log(s.task.Context(), logLevel(m.Level), m.Text)
		case protocol.Metrics:
			s.count(m.Name, m.Params)
		case protocol.Error:
			s.report(errors.New(m.Text))
			return m, nil
		default:
			return m, nil
		}
	}
}

// report drops what a child says while it is stopped: to storm.py the end of input is an error.
func (s *session) report(err error) {
	if s.task.Context().Err() == nil {
		s.task.ReportError(err)
	}
}

func logLevel(level int) slog.Level {
	switch level {
	case 0, 1:
		return slog.LevelDebug
	case 3:
		return slog.LevelWarn
	case 4:
		return slog.LevelError
	default:
		return slog.LevelInfo
	}
}

// count treats every metric as Storm's CountShellMetric does.
func (s *session) count(name string, delta topology.Value) {
	switch delta.Kind() {
	case topology.KindNull:
		s.task.Metric(name).Add(1)
	case topology.KindInt32, topology.KindInt64, topology.KindFloat64:
		s.task.Metric(name).Add(delta.Float64())
	default:
		s.report(fmt.Errorf("metric %q is ignored: its params must be a number to add, not a %v", name, delta.Kind()))
	}
}

// confirm tells the child which tasks got its emit, if it asked.
func (s *session) confirm(emit *protocol.Message, tasks []int) error {
	if !emit.WantsTaskIDs() {
		return nil
	}
	s.answer = protocol.AppendTaskIDs(s.answer[:0], tasks)
	return s.process.Send(s.answer)
}

// explain ends the child, and returns the error for its task to crash with.
func (s *session) explain(cause error) error {
	return fmt.Errorf("shell component %q: %w", s.argv, s.process.Explain(cause))
}

func (s *session) close() {
	s.process.Stop()
	// A stale id could one day be another process's. Not every child makes the file.
	_ = os.Remove(s.pidFile)
}
