// Package shell is the parent's side of the multilang protocol: a [Spout] and a [Bolt] that run a child process.
// Start reading at bolt.go, which explains the bolt's writer and reader. session.go has what spouts and bolts share.
package shell

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"
	"unsafe"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/multilang/internal/child"
	"github.com/gale/gale/topology"
)

const (
	// heartbeatInterval is the silence after which an idle bolt gets a heartbeat.
	heartbeatInterval = time.Second
	// minStartTimeout leaves an interpreter time for its imports.
	minStartTimeout = 2 * time.Minute
	// startNotice is when a silent handshake is first reported.
	startNotice = 5 * time.Second
	// maxTraced is how many characters of a message a trace shows.
	maxTraced = 16 << 10
)

// session is the conversation with one child. One goroutine at a time reads from it.
type session struct {
	argv    []string
	task    *topology.Task
	process *child.Process
	reader  shellwire.Reader
	codec   shellwire.Codec
	tracing bool
	// batched says that the child has accepted the batched protocol. moduleDir has the modules that came with the offer.
	batched   bool
	moduleDir string
	// replyDue says that the child was waiting for our last message, and so is about to write.
	replyDue bool
	pidFile  string
	timeout  time.Duration
	// onSilence, if set, is called after each heartbeatInterval of silence. It reports whether the child owes an
	// answer.
	onSilence func() bool
	// beforeSleep, if set, is called before each wait for the child.
	beforeSleep func()
	// lastError is the last error that the child has reported, unless it has emitted or acked since.
	lastError string

	message shellwire.Message
	answer  []byte
	// held has the messages that go along with the next one that is sent.
	held []byte
}

func (s *session) open(task *topology.Task) (err error) {
	info := (*taskinfo.Task)(task).Info()
	s.codec, err = codecFor(s.argv, info.Conf)
	if err != nil {
		return err
	}
	handshake, err := s.codec.Append(nil, handshakeMessage(info, s.codec))
	if err != nil {
		return fmt.Errorf("pass the configuration to %q: %w", s.argv, err)
	}
	cmd, err := command(s.argv, info)
	if err != nil {
		return err
	}
	s.moduleDir, err = offerBatching(cmd, info, s.codec)
	defer func() {
		if err != nil {
			_ = os.RemoveAll(s.moduleDir)
		}
	}()
	if err != nil {
		return fmt.Errorf("write gale's Python modules for %q: %w", s.argv, err)
	}
	s.process, err = child.Start(cmd, task.Logger())
	if err != nil {
		return fmt.Errorf("shell component %q: %w", s.argv, explainStart(cmd, err))
	}
	s.task, s.tracing = task, conf.ShellTrace.Get(info.Conf)
	s.reader = s.codec.NewReader(s, func(text []byte) {
		task.Logger().Info(fmt.Sprintf("%.4096s", text), "from", "stdout")
	})
	timeout := subprocessTimeout(info.Conf)
	pid, err := s.handshake(handshake, timeout)
	if err != nil {
		return fmt.Errorf("it never got through the handshake, in the folder %s: %w", cmd.Dir, s.killAndExplain(err))
	}
	s.timeout, s.pidFile = timeout, filepath.Join(info.PidDir, strconv.Itoa(pid))
	return nil
}

// handshake waits long for a child that is slow to start, but soon reports what it is waiting for.
func (s *session) handshake(handshake []byte, timeout time.Duration) (pid int, err error) {
	s.timeout = max(timeout, minStartTimeout)
	notice := min(timeout, startNotice)
	warning := time.AfterFunc(notice, func() {
		s.report(s.process.WithStderr(fmt.Errorf("shell component %q has not answered the handshake after %v, and has %v to do so: "+
			"if it is not just slow to start, check that it calls its library's run, flushes its output, and speaks the format of %s",
			s.argv, notice, max(timeout, minStartTimeout), conf.TopologyMultilangSerializer.Name)))
	})
	defer warning.Stop()
	s.queue(handshake)
	m, err := s.receive()
	for err == nil && m.Command == shellwire.Error {
		m, err = s.receive()
	}
	if err == nil && m.Pid == 0 {
		err = errors.New("the child's answer has no pid")
	}
	if err == nil && m.Batched != 0 && (m.Batched != shellwire.BatchedVersion || s.moduleDir == "") {
		err = fmt.Errorf("the child accepts version %d of the batched protocol, which %s does not offer", m.Batched, shellwire.BatchedEnv)
	}
	if err != nil {
		return 0, err
	}
	s.batched = m.Batched != 0
	if s.batched {
		s.reader.ExpectBatched()
	}
	return m.Pid, nil
}

// queue sends a message along with those that follow soon.
func (s *session) queue(message []byte) {
	if s.tracing {
		s.trace(">", s.codec.Show(message))
	}
	s.process.Queue(message)
}

// hold keeps a message until the next call of send.
// Only the batched protocol holds any, and that is never traced.
func (s *session) hold(message []byte) { s.held = append(s.held, message...) }

// send sends a message that the child is waiting for.
func (s *session) send(message []byte) error {
	if s.tracing {
		s.trace(">", s.codec.Show(message))
	}
	if len(s.held) > 0 {
		s.hold(message)
		message, s.held = s.held, s.held[:0]
	}
	// A batch takes too long to poll for its answer, and the core is better left to the child.
	s.replyDue = !s.batched
	return s.process.Send(message)
}

func (s *session) trace(direction, message string) {
	s.task.Logger().Info(fmt.Sprintf("%s %.*s", direction, maxTraced, message))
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
	if s.replyDue {
		if n := s.process.Poll(buf); n > 0 {
			return n, nil
		}
		s.replyDue = false
	}
	if s.beforeSleep != nil {
		s.beforeSleep()
	}
	for owed := time.Duration(0); owed <= s.timeout; {
		n, err := s.process.Read(buf, heartbeatInterval)
		if !errors.Is(err, child.ErrSilent) {
			return n, err
		}
		if err := s.task.Context().Err(); err != nil {
			return 0, err
		}
		if s.onSilence == nil || s.onSilence() {
			owed += heartbeatInterval
		}
	}
	return 0, fmt.Errorf("the child gave no answer for %v and was killed (if it is only slow, raise %s)",
		s.timeout, conf.TopologySubprocessTimeoutSecs.Name)
}

// receive returns the next message, valid until the next call. It deals with
// logs and metrics itself, and reports an error before it returns it.
func (s *session) receive() (*shellwire.Message, error) {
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
			s.task.Logger().Log(s.task.Context(), logLevel(m.Level), m.Text)
		case shellwire.Metrics:
			s.addMetric(m.Name, topology.Value(m.Params))
		case shellwire.Error:
			s.lastError = m.Text
			s.report(errors.New(m.Text))
			return m, nil
		case shellwire.Emit, shellwire.Ack:
			s.lastError = ""
			return m, nil
		default:
			return m, nil
		}
	}
}

// report drops the errors of a child that is being stopped, since storm.py reports the end of its input as an error.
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

// addMetric treats every metric as Storm's CountShellMetric does.
func (s *session) addMetric(name string, delta topology.Value) {
	switch delta.Kind() {
	case topology.KindNull:
		s.task.Metric(name).Add(1)
	case topology.KindInt32, topology.KindInt64, topology.KindFloat64:
		s.task.Metric(name).Add(delta.Float64())
	default:
		s.report(fmt.Errorf("metric %q is ignored: its params must be a number to add, not a %v", name, delta.Kind()))
	}
}

// tupleOf views an emit's values as the API's, which have the same layout.
func tupleOf(emit *shellwire.Message) []topology.Value {
	return *(*[]topology.Value)(unsafe.Pointer(&emit.Tuple))
}

// sendTaskIDs tells the child which tasks got its emit, if it asked.
func (s *session) sendTaskIDs(emit *shellwire.Message, tasks []int) error {
	if !emit.WantsTaskIDs() {
		return nil
	}
	if s.batched {
		// A bare list would be a tuple there.
		ids := value.Collection(value.KindList, len(tasks), func(i int) value.Value { return value.Int32(int32(tasks[i])) })
		s.answer, _ = s.codec.Append(s.answer[:0], shellwire.Map(value.String("task_ids"), ids)) // Every codec takes integers.
	} else {
		s.answer = s.codec.AppendTaskIDs(s.answer[:0], tasks)
	}
	err := s.send(s.answer)
	s.replyDue = true
	return err
}

// explainEmit adds the tuple to the error of an emit that breaks the rules.
func explainEmit(emit *shellwire.Message, err error) error {
	return fmt.Errorf("the child has emitted %.200v: %w", topology.List(tupleOf(emit)...), err)
}

// killAndExplain kills the child, and returns the error for its task to crash with.
func (s *session) killAndExplain(cause error) error {
	err := fmt.Errorf("shell component %q: %w", s.argv, s.process.KillAndExplain(cause))
	// Libraries send their traceback and exit, and most users see only a task's latest error.
	if s.lastError != "" {
		err = fmt.Errorf("%w\nits last error: %s", err, s.lastError)
	}
	return err
}

func (s *session) close() {
	s.process.Stop()
	// A stale id could one day be another process's. Not every child makes the file.
	_ = os.Remove(s.pidFile)
	_ = os.RemoveAll(s.moduleDir)
}
