package plugins

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// closeTimeout is a little more than the time that the JVM gives its plug-ins to clean up.
	closeTimeout = 6 * time.Second
	// outputWait bounds the wait for the last output of a JVM whose children have inherited its stdout.
	outputWait = time.Second
	// maxOutputLine is the length at which a line of the JVM's output is split.
	maxOutputLine = 16 << 10
	// keptLines is how much of the JVM's output explains its exit.
	keptLines = 5
)

var errClosed = errors.New("the daemon is stopping")

// An exitError says that the JVM has ended by itself. Its text reaches callers who may not be authorized, so it leaves
// out the output, which can hold the audit records of other users.
type exitError struct {
	state  *os.ProcessState
	output string
}

func (e *exitError) Error() string {
	return fmt.Sprintf("the plug-ins' JVM ended with %s", e.state)
}

// withOutput adds the JVM's last output to an error for the user who has started that JVM.
func withOutput(err error) error {
	if exit, ok := errors.AsType[*exitError](err); ok && exit.output != "" {
		return fmt.Errorf("%w; its last output: %s", err, exit.output)
	}
	return err
}

// A process is one run of the JVM.
type process struct {
	cmd *exec.Cmd
	// alive ends with the first cause for the JVM's end, and ended is closed once the JVM is gone.
	alive context.Context
	end   context.CancelCauseFunc
	ended chan struct{}

	writing  sync.Mutex
	requests *os.File

	mu      sync.Mutex
	lastID  int32
	pending map[int32]chan reply
	output  []string
}

// startProcess starts cmd, and removes dir when it has ended.
func startProcess(cmd *exec.Cmd, dir string, log *slog.Logger) (*process, error) {
	var ours, theirs [3]*os.File
	var errs [3]error
	theirs[0], ours[0], errs[0] = os.Pipe()
	ours[1], theirs[1], errs[1] = os.Pipe()
	ours[2], theirs[2], errs[2] = os.Pipe()
	defer closeAll(theirs)
	err := errors.Join(errs[:]...)
	if err == nil {
		cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = theirs[:2], theirs[2], theirs[2]
		// In a group of its own, the JVM misses the terminal's signals, and can be killed with its children.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		err = cmd.Start()
	}
	if err != nil {
		closeAll(ours)
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	p := &process{cmd: cmd, requests: ours[0], ended: make(chan struct{}), pending: map[int32]chan reply{}}
	p.alive, p.end = context.WithCancelCause(context.Background())
	var readers sync.WaitGroup
	readers.Go(func() { p.readReplies(ours[1]) })
	readers.Go(func() { p.logOutput(ours[2], log) })
	go func() {
		defer close(p.ended)
		defer os.RemoveAll(dir)
		defer closeAll(ours)
		_ = cmd.Wait() // The state has the outcome.
		for _, pipe := range ours[1:] {
			_ = pipe.SetReadDeadline(time.Now().Add(outputWait))
		}
		readers.Wait()
		p.end(&exitError{cmd.ProcessState, p.lastOutput()})
	}()
	return p, nil
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// cause returns why the JVM has ended or is ending, or nil.
func (p *process) cause() error { return context.Cause(p.alive) }

func (p *process) kill(cause error) {
	p.end(cause)
	// Signal 0 fails once the JVM is reaped, after which its id may belong to another group.
	if p.cmd.Process.Signal(syscall.Signal(0)) == nil {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
}

// close asks the JVM to end, and waits until it has.
func (p *process) close() {
	p.end(errClosed)
	_ = p.requests.Close()
	defer time.AfterFunc(closeTimeout, func() { p.kill(errClosed) }).Stop()
	<-p.ended
}

// call returns when the JVM has replied or ended.
func (p *process) call(method string, args any) reply {
	replies := make(chan reply, 1)
	p.mu.Lock()
	p.lastID++
	id := p.lastID
	p.pending[id] = replies
	p.mu.Unlock()
	defer p.take(id)

	message, err := encodeMessage(request{id, method, args})
	if err != nil {
		return reply{err: err}
	}
	p.writing.Lock()
	_, _ = p.requests.Write(message) // A write fails only because the JVM is ending, which has the better cause.
	p.writing.Unlock()
	select {
	case r := <-replies:
		return r
	case <-p.alive.Done():
		return reply{err: p.cause()}
	}
}

// take removes a call from those that wait for a reply, and returns its channel or nil.
func (p *process) take(id int32) chan reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.pending, id)
	return p.pending[id]
}

func (p *process) readReplies(pipe io.Reader) {
	for {
		r, err := readReply(pipe)
		if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) {
			return
		} else if err != nil {
			p.kill(fmt.Errorf("a reply of the plug-ins' JVM is unreadable: %w", err))
			return
		}
		if waiting := p.take(r.ID); waiting != nil {
			waiting <- r
		}
	}
}

func (p *process) logOutput(pipe io.Reader, log *slog.Logger) {
	for lines := bufio.NewReaderSize(pipe, maxOutputLine); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		log.Log(context.Background(), levelOf(string(line)), "plug-in output", "line", string(line))
		// The frames of a stack trace would push out its message.
		if text := strings.TrimSpace(string(line)); text != "" && !strings.HasPrefix(text, "at ") && !strings.HasPrefix(text, "... ") {
			p.mu.Lock()
			p.output = append(p.output[max(len(p.output)-keptLines+1, 0):], fmt.Sprintf("%.300s", text))
			p.mu.Unlock()
		}
	}
}

// levelOf returns the level with which logConfig begins a line.
func levelOf(line string) slog.Level {
	switch word, _, _ := strings.Cut(line, " "); word {
	case "WARN":
		return slog.LevelWarn
	case "ERROR", "FATAL":
		return slog.LevelError
	}
	return slog.LevelInfo
}

func (p *process) lastOutput() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.output, " | ")
}
