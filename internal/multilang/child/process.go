// Package child runs the process behind a shell component, and carries bytes to and from it. It knows nothing of the
// protocol. Start reading at [Start].
package child

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// exitGrace is how long a child has to end by itself, and its stderr to drain.
const exitGrace = time.Second

// Process is a running child. It stays in its parent's process group, so that
// whoever stops the group stops the child too.
type Process struct {
	cmd    *exec.Cmd
	stdin  *stdinWriter
	stdout *pipeEnd
	stderr *stderrLog
	poller poller
	exited chan struct{}
}

// Start starts cmd with pipes on its standard streams, and logs its stderr.
func Start(cmd *exec.Cmd, log *slog.Logger) (*Process, error) {
	childIn, childOut, stdin, stdout, err := pipes()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	defer childOut.Close()

	p := &Process{cmd: cmd, stdout: stdout, stderr: &stderrLog{log: log}, exited: make(chan struct{})}
	cmd.Stdin = childIn
	cmd.Stdout = childOut
	cmd.Stderr = p.stderr
	cmd.WaitDelay = exitGrace
	dieWithParent(cmd)
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		stdin.close()
		stdout.close()
		return nil, err
	}
	p.stdin = newStdinWriter(stdin)
	p.poller.pipe = stdout
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// Linux takes the end of the starting thread for the parent's death, so the thread is held.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // KillAndExplain reads the outcome from ProcessState.
		p.stderr.endLine()
		close(p.exited)
	}
}

// Pid returns the child's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited returns a channel that is closed when the child has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Queue adds data to the child's input. It never blocks, so the caller bounds
// what is outstanding. What is queued in quick succession goes in one write.
func (p *Process) Queue(data []byte) { p.stdin.queue(data) }

// Send is Queue for data that the child is waiting for: it writes at once if it can.
// It fails if the child has long stopped reading.
func (p *Process) Send(data []byte) error { return p.stdin.send(data) }

// ErrSilent is what Read returns when the child is alive but wrote nothing.
var ErrSilent = errors.New("the child is quiet")

// ErrGone is what Read returns when no more output can come.
var ErrGone = errors.New("the child closed its output")

// Poll is Read for output that is due within microseconds. It returns 0 if there was none.
func (p *Process) Poll(buf []byte) int { return p.poller.read(buf) }

// Read reads the child's stdout, waiting no longer than wait.
func (p *Process) Read(buf []byte, wait time.Duration) (int, error) {
	// Checking for the exit before the read loses no output that the child wrote just before it ended.
	exited := p.awaitExit(0)
	stdout, err := p.stdout.watch()
	if err != nil || stdout.SetReadDeadline(time.Now().Add(wait)) != nil {
		return 0, ErrGone
	}
	n, err := readRaw(stdout, buf)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, os.ErrDeadlineExceeded) && !exited:
		return 0, ErrSilent
	default: // A child of the child may hold the pipe open, so there is not always an EOF.
		return 0, ErrGone
	}
}

func (p *Process) awaitExit(wait time.Duration) bool {
	select {
	case <-p.exited:
		return true
	default:
	}
	if wait == 0 {
		return false
	}
	select {
	case <-p.exited:
		return true
	case <-time.After(wait):
		return false
	}
}

// Stop closes the child's input, gives it a moment to end, and then kills it.
func (p *Process) Stop() {
	p.stdin.close()
	p.awaitExit(exitGrace)
	p.Kill()
}

// Kill ends the child and its descendants, and releases the pipes.
// It may be called at any time, and more than once.
func (p *Process) Kill() {
	if !p.awaitExit(0) {
		killTree(p.cmd.Process)
	}
	<-p.exited
	p.stdin.close()
	p.stdout.close()
}

// KillAndExplain kills the child, and returns cause along with the child's last lines
// on stderr. For ErrGone it tells how the child ended.
func (p *Process) KillAndExplain(cause error) error {
	if errors.Is(cause, ErrGone) && p.awaitExit(2*exitGrace) {
		cause = fmt.Errorf("the child ended with %v", p.cmd.ProcessState)
	}
	p.Kill()
	return p.WithStderr(cause)
}

// WithStderr returns cause along with the child's last lines on stderr.
func (p *Process) WithStderr(cause error) error {
	last := p.stderr.lastLines()
	if last == "" {
		return cause
	}
	return fmt.Errorf("%w; its last lines on stderr:\n%s", cause, last)
}
