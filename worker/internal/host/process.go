package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/hostwire"
)

const (
	// writeTarget is the size at which collected frames are written.
	writeTarget = 256 << 10
	// exitTimeout is how long a process may take to close its tasks after a crash.
	exitTimeout = 10 * time.Second
	// outputDelay is how long the output of a process that has ended is read, in case a child has inherited it.
	outputDelay = 200 * time.Millisecond
)

// process is one JVM. It reads descriptor 3, and writes descriptor 4.
type process struct {
	host     *Host
	cmd      *exec.Cmd
	in, out  *os.File
	output   tail
	exited   chan struct{}
	profiled chan string
	// heardAt is when its last frame has come, by flow.Now. It is 0 before the first.
	heardAt atomic.Int64
	// profiling says that a dump is under way, during which a JVM may answer nothing.
	profiling atomic.Bool
	// end kills the process, if that still runs. The first cause counts.
	end   context.CancelCauseFunc
	ended context.Context
	// crash is the exception that the process has reported. It belongs to the reading goroutine.
	crash error
}

func startProcess(h *Host) (*process, error) {
	if err := os.MkdirAll(h.start.PidDir, 0o700); err != nil {
		return nil, err
	}
	childIn, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	out, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer childOut.Close()
	widenPipes(in, out)

	p := &process{host: h, in: in, out: out, exited: make(chan struct{}), profiled: make(chan string, 1)}
	p.ended, p.end = context.WithCancelCause(h.env.Halt)
	command := h.spec.Host
	p.cmd = exec.CommandContext(p.ended, command.Program, command.Args...)
	p.cmd.Dir, p.cmd.ExtraFiles, p.cmd.WaitDelay = command.Dir, []*os.File{childIn, childOut}, outputDelay
	p.cmd.Env = append(p.cmd.Environ(), command.Env...)
	// A JVM says on stdout why it cannot start, or why it has crashed.
	p.cmd.Stdout, p.cmd.Stderr = teeWriter{&p.output, os.Stdout}, teeWriter{&p.output, os.Stderr}
	dieWithParent(p.cmd)
	started := make(chan error)
	go func() {
		// Linux takes the end of the starting thread for the parent's death, so the thread is held.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // serve reads the outcome from ProcessState.
			_ = p.out.SetReadDeadline(time.Now().Add(outputDelay))
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		p.end(err)
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	return p, nil
}

// serve carries frames until the process has ended, and returns why it has.
func (p *process) serve() error {
	var helpers sync.WaitGroup
	helpers.Go(p.writeFrames)
	helpers.Go(p.watch)
	if err := p.readFrames(); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
		p.end(fmt.Errorf("the JVM was killed, since it broke the protocol: %w", err))
	}
	p.endAfter(exitTimeout)
	<-p.exited
	p.end(fmt.Errorf("the JVM has ended with %v%s", p.cmd.ProcessState, p.output.explanation()))
	_ = p.in.Close()
	_ = p.out.Close()
	helpers.Wait()
	p.killChildren()
	if p.crash != nil {
		return p.crash
	}
	return context.Cause(p.ended)
}

func (p *process) endAfter(timeout time.Duration) {
	timer := time.AfterFunc(timeout, func() { p.end(errors.New("the JVM was killed, since it did not exit")) })
	context.AfterFunc(p.ended, func() { timer.Stop() })
}

// killChildren ends the shell children that the process has left. Each has noted its id, which is trusted only while
// that process is in this worker's group.
func (p *process) killChildren() {
	dir := p.host.start.PidDir
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		pid, err := strconv.Atoi(file.Name())
		if group, groupErr := syscall.Getpgid(pid); err == nil && groupErr == nil && pid > 1 && pid != os.Getpid() && group == os.Getpid() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	_ = os.RemoveAll(dir)
}

// watch kills a process that has stopped answering, as one does that spends all of its time collecting garbage.
func (p *process) watch() {
	cfg := p.host.spec.Conf
	timeout := max(conf.SupervisorWorkerTimeoutSecs.Duration(cfg), conf.TopologyWorkerTimeoutSecs.Duration(cfg))
	startTimeout := max(timeout, conf.SupervisorWorkerStartTimeoutSecs.Duration(cfg))
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	// Ticks are counted and not the time, so that a pause of this process or of its machine is not blamed on the JVM.
	var heardAt int64
	for silence := time.Duration(0); ; silence += time.Second {
		select {
		case <-p.ended.Done():
			return
		case <-ticker.C:
		}
		switch latest := p.heardAt.Load(); {
		case latest != heardAt || p.profiling.Load():
			heardAt, silence = latest, 0
		case silence >= startTimeout || silence >= timeout && latest != 0:
			p.end(fmt.Errorf("the JVM was killed, since it has not answered for %v; if its heap is too small, raise it", silence))
		case silence == timeout/2:
			p.host.mailbox.send(request{Report: true})
		}
	}
}

func (p *process) writeFrames() {
	var buf []byte
	var batches []*flow.Batch
	for {
		select {
		case <-p.host.mailbox.wake:
		case <-p.ended.Done():
			return
		case <-p.exited:
			return
		}
		buf, batches = p.host.mailbox.take(buf[:0], batches)
		for _, b := range batches {
			buf = hostwire.AppendBatch(buf, p.host.env.Net.Graph, b)
			b.Recycle()
			if len(buf) >= writeTarget {
				_, _ = p.in.Write(buf) // The reader notices that the process has ended.
				buf = buf[:0]
			}
		}
		if _, err := p.in.Write(buf); err != nil {
			return
		}
		if cap(buf) > 4*writeTarget {
			buf = nil
		}
	}
}

func (p *process) readFrames() error {
	h := p.host
	decoder := hostwire.Decoder{Graph: h.env.Net.Graph, ComponentOf: func(task int) *flow.Component { return h.components[task] }}
	reader := bufio.NewReaderSize(p.out, 64<<10)
	var body []byte
	for {
		if cap(body) > 4*writeTarget {
			body = nil
		}
		kind, next, err := hostwire.ReadFrame(reader, body)
		if err != nil {
			return err
		}
		body = next
		if err := p.handleFrame(&decoder, kind, body); err != nil {
			return err
		}
	}
}

func (p *process) handleFrame(decoder *hostwire.Decoder, kind hostwire.Kind, body []byte) error {
	h := p.host
	switch kind {
	case hostwire.Tuples, hostwire.Acks:
		decode := decoder.Tuples
		if kind == hostwire.Acks {
			decode = decoder.Acks
		}
		b, err := decode(body)
		if err != nil {
			return err
		}
		if h.tasks[b.From] == nil && b.From != systemTask || h.tasks[b.To] != nil {
			return fmt.Errorf("a batch from task %d to task %d does not leave the host", b.From, b.To)
		}
		if !b.Acks {
			h.mailbox.spend(b)
		} else if h.components[b.To].IsPartitioned() {
			h.explainFailures(b)
		}
		h.forward(b)
	case hostwire.Credit:
		from, to, err := decoder.Credit(body)
		if err == nil && !h.mailbox.consumed(taskPair{from, to}) {
			err = errors.New("it has returned credit that it did not have")
		}
		return err
	case hostwire.Message:
		n, err := decodeNotice(body)
		if err != nil {
			return err
		}
		p.heardAt.Store(flow.Now())
		p.handleNotice(n)
	default:
		return fmt.Errorf("a frame is of the unknown kind %d", kind)
	}
	return nil
}

// systemTask sends the metrics of the JVM itself.
const systemTask = -1

func (p *process) handleNotice(n notice) {
	h := p.host
	switch {
	case n.Report != nil:
		h.takeReport(n.Report)
	case n.Crash != nil:
		p.crash = crash{*n.Crash}
		p.endAfter(exitTimeout)
	case n.Error != nil && h.tasks[n.Error.Task] != nil:
		h.tasks[n.Error.Task].errors.Report(errors.New(n.Error.Message))
	case n.Sample != nil && h.tasks[n.Sample.Task] != nil:
		h.mu.Lock()
		consume := h.onSample
		h.mu.Unlock()
		if consume != nil {
			consume(h.tasks[n.Sample.Task].component.ID, *n.Sample)
		}
	case n.Profiled != nil:
		select {
		case p.profiled <- n.Profiled.Error:
		default:
		}
	}
}
