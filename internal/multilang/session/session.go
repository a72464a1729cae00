// Package session starts the child of a shell component, and exchanges messages with it. It deals with what all
// protocols share: the handshake, logs, metrics, errors and time-outs. Start reading at [Session.Open].
package session

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/multilang/child"
	"github.com/gale/gale/topology"
)

const (
	// heartbeatInterval is the silence after which an idle bolt gets a heartbeat.
	heartbeatInterval = time.Second
	// MinStartTimeout leaves an interpreter time for its imports.
	MinStartTimeout = 2 * time.Minute
	// startNotice is when a silent handshake is first reported.
	startNotice = 5 * time.Second
	// maxTraced is how many characters of a message a trace shows.
	maxTraced = 16 << 10
)

// ErrNoAnswer says that the child has been silent for its whole time-out. If it was between two messages, reading may go on.
var ErrNoAnswer = errors.New("the child gave no answer")

// Session is the conversation with one child. One goroutine at a time reads from it.
type Session struct {
	Argv []string
	// Managed requires the child to speak the managed protocol.
	Managed bool

	// Open sets these. Batched says that the child has accepted the batched protocol.
	Task    *topology.Task
	Process *child.Process
	Codec   shellwire.Codec
	Batched bool
	Timeout time.Duration

	// OnSilence, if set, is called after each heartbeatInterval of silence. It reports whether the child owes an
	// answer.
	OnSilence func() bool
	// Deadline, if set, ends a wait with [ErrNoAnswer] even if the child is not silent, at the end of a line of its output.
	Deadline time.Time
	// BeforeSleep, if set, is called before each wait for the child.
	BeforeSleep func()
	// LastError is the last error that the child has reported, unless it has emitted or acked since.
	LastError string

	reader                  shellwire.Reader
	tracing, offersBatching bool
	// moduleDir has gale's Python modules, if the child was given them.
	moduleDir, pidFile string
	// replyDue says that the child was waiting for our last message, and so is about to write.
	replyDue bool
	// midLine says that the last read has ended inside a line.
	midLine bool
	message shellwire.Message
	answer  []byte
	// held has the messages that go along with the next one that is sent.
	held []byte
}

// Open starts the child, and waits for its answer to the handshake.
func (s *Session) Open(task *topology.Task) (err error) {
	info := (*taskinfo.Task)(task).Info()
	s.Codec, err = codecFor(s.Argv, info.Conf, s.Managed)
	if err != nil {
		return err
	}
	handshake, err := s.Codec.Append(nil, handshakeMessage(info, s.Codec))
	if err != nil {
		return fmt.Errorf("pass the configuration to %q: %w", s.Argv, err)
	}
	cmd, err := command(s.Argv, info)
	if err != nil {
		return err
	}
	if s.Managed {
		args, err := jar.ScriptArgs(info.ResourceDir)
		if err != nil {
			return fmt.Errorf("read the arguments of %q: %w", s.Argv, err)
		}
		cmd.Args = append(cmd.Args, args...)
	}
	err = s.offerProtocol(cmd, info)
	defer func() {
		if err != nil {
			_ = os.RemoveAll(s.moduleDir)
		}
	}()
	if err != nil {
		return fmt.Errorf("write gale's Python modules for %q: %w", s.Argv, err)
	}
	s.Process, err = child.Start(cmd, task.Logger())
	if err != nil {
		return fmt.Errorf("shell component %q: %w", s.Argv, explainStart(cmd, err))
	}
	s.Task, s.tracing = task, conf.ShellTrace.Get(info.Conf)
	s.reader = s.Codec.NewReader(s, func(text []byte) {
		task.Logger().Info(fmt.Sprintf("%.4096s", text), "from", "stdout")
	})
	timeout := subprocessTimeout(info.Conf)
	pid, err := s.handshake(handshake, timeout)
	if err != nil {
		return fmt.Errorf("it never got through the handshake, in the folder %s: %w", cmd.Dir, s.KillAndExplain(err))
	}
	s.Timeout, s.pidFile = timeout, filepath.Join(info.PidDir, strconv.Itoa(pid))
	return nil
}

// handshake waits long for a child that is slow to start, but soon reports what it is waiting for.
func (s *Session) handshake(handshake []byte, timeout time.Duration) (pid int, err error) {
	s.Timeout = max(timeout, MinStartTimeout)
	notice := min(timeout, startNotice)
	warning := time.AfterFunc(notice, func() {
		s.Report(s.Process.WithStderr(fmt.Errorf("shell component %q has not answered the handshake after %v, and has %v to do so: "+
			"if it is not just slow to start, check that it calls its library's run, flushes its output, and speaks the format of %s",
			s.Argv, notice, max(timeout, MinStartTimeout), conf.TopologyMultilangSerializer.Name)))
	})
	defer warning.Stop()
	s.Queue(handshake)
	m, err := s.Receive()
	for err == nil && m.Command == shellwire.Error {
		m, err = s.Receive()
	}
	if err == nil && m.Pid == 0 {
		err = errors.New("the child's answer has no pid: it must send that before it emits or acks")
	}
	if err != nil {
		return 0, err
	}
	return m.Pid, s.acceptProtocol(m)
}

// Queue sends a message along with those that follow soon.
func (s *Session) Queue(message []byte) {
	if s.tracing {
		s.trace(">", s.Codec.Show(message))
	}
	s.Process.Queue(message)
}

// Hold keeps a message until the next call of Send.
// Only the batched protocol holds any, and that is never traced.
func (s *Session) Hold(message []byte) { s.held = append(s.held, message...) }

// Send sends a message that the child is waiting for.
func (s *Session) Send(message []byte) error {
	if s.tracing {
		s.trace(">", s.Codec.Show(message))
	}
	if len(s.held) > 0 {
		s.Hold(message)
		message, s.held = s.held, s.held[:0]
	}
	// A batch takes too long to poll for its answer, and the core is better left to the child.
	s.replyDue = !s.Batched && !s.Managed
	return s.Process.Send(message)
}

func (s *Session) trace(direction, message string) {
	s.Task.Logger().Info(fmt.Sprintf("%s %.*s", direction, maxTraced, message))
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
func (s *Session) Read(buf []byte) (int, error) {
	if !s.Deadline.IsZero() && !s.midLine && time.Now().After(s.Deadline) {
		return 0, ErrNoAnswer
	}
	n, err := s.awaitOutput(buf)
	if n > 0 {
		s.midLine = buf[n-1] != '\n'
	}
	return n, err
}

func (s *Session) awaitOutput(buf []byte) (int, error) {
	if s.replyDue {
		if n := s.Process.Poll(buf); n > 0 {
			return n, nil
		}
		s.replyDue = false
	}
	if s.BeforeSleep != nil {
		s.BeforeSleep()
	}
	for owed := time.Duration(0); owed <= s.Timeout; {
		n, err := s.Process.Read(buf, heartbeatInterval)
		if !errors.Is(err, child.ErrSilent) {
			return n, err
		}
		if err := s.Task.Context().Err(); err != nil {
			return 0, err
		}
		if s.OnSilence == nil || s.OnSilence() {
			owed += heartbeatInterval
		}
	}
	return 0, fmt.Errorf("%w for %v and was killed (if it is only slow, raise %s)",
		ErrNoAnswer, s.Timeout, conf.TopologySubprocessTimeoutSecs.Name)
}

// Receive returns the next message, valid until the next call. It deals with
// logs and metrics itself, and reports an error before it returns it.
func (s *Session) Receive() (*shellwire.Message, error) {
	for m := &s.message; ; {
		if err := s.reader.Read(m); err != nil {
			return nil, err
		}
		if s.tracing {
			s.trace("<", s.reader.Last())
		}
		switch m.Command {
		case shellwire.Alive:
		case shellwire.Log:
			s.Task.Logger().Log(s.Task.Context(), logLevel(m.Level), m.Text)
		case shellwire.Metrics:
			s.addMetric(m.Name, topology.Value(m.Params))
		case shellwire.Error:
			s.LastError = m.Text
			s.Report(errors.New(m.Text))
			return m, nil
		case shellwire.Emit, shellwire.Ack:
			s.LastError = ""
			return m, nil
		default:
			return m, nil
		}
	}
}

// Report drops the errors of a child that is being stopped, since storm.py reports the end of its input as an error.
func (s *Session) Report(err error) {
	if s.Task.Context().Err() == nil {
		s.Task.ReportError(err)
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

// addMetric treats every metric as Storm's CountShellMetric does.
func (s *Session) addMetric(name string, delta topology.Value) {
	switch delta.Kind() {
	case topology.KindNull:
		s.Task.Metric(name).Add(1)
	case topology.KindInt32, topology.KindInt64, topology.KindFloat64:
		s.Task.Metric(name).Add(delta.Float64())
	default:
		s.Report(fmt.Errorf("metric %q is ignored: its params must be a number to add, not a %v", name, delta.Kind()))
	}
}

// SendTaskIDs tells the child which tasks got its emit, if it asked.
func (s *Session) SendTaskIDs(emit *shellwire.Message, tasks []int) error {
	if !emit.WantsTaskIDs() {
		return nil
	}
	if s.Batched {
		// A bare list would be a tuple there.
		ids := value.Collection(value.KindList, len(tasks), func(i int) value.Value { return value.Int32(int32(tasks[i])) })
		s.answer, _ = s.Codec.Append(s.answer[:0], shellwire.Map(value.String("task_ids"), ids)) // Every codec takes integers.
	} else {
		s.answer = s.Codec.AppendTaskIDs(s.answer[:0], tasks)
	}
	err := s.Send(s.answer)
	s.replyDue = true
	return err
}

// KillAndExplain kills the child, and returns the error for its task to crash with.
func (s *Session) KillAndExplain(cause error) error {
	err := fmt.Errorf("shell component %q: %w", s.Argv, s.Process.KillAndExplain(cause))
	// Libraries send their traceback and exit, and most users see only a task's latest error.
	if s.LastError != "" {
		err = fmt.Errorf("%w\nits last error: %s", err, s.LastError)
	}
	return err
}

// Close stops the child.
func (s *Session) Close() {
	s.Process.Stop()
	// A stale id could one day be another process's. Not every child makes the file.
	_ = os.Remove(s.pidFile)
	_ = os.RemoveAll(s.moduleDir)
}
