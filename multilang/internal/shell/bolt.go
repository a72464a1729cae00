package shell

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/multilang/internal/inflight"
	"github.com/gale/gale/topology"
)

// maxUnreached bounds a window of large tuples, in bytes.
const maxUnreached = 16 << 20

// Bolt streams its inputs to a child. A goroutine of its own listens to the child, and emits and acks for it.
type Bolt struct {
	session session
	// base turns an input's number into an id that other tasks and restarts do not share.
	base      int64
	listening sync.WaitGroup
	// Scratch space: values for the task's goroutine, anchors for the listening one.
	values  []value.Value
	anchors []topology.Tuple
	// gathered is out while the listener has emits that it has yet to send.
	gathered *topology.Async
	// lastFailed is the input that the child has failed, unless it has acked one since.
	lastFailed topology.Tuple

	// mu is taken before the process's own lock, so that inputs go out in the window's order.
	mu      sync.Mutex
	changed sync.Cond
	window  *inflight.Window
	held    held
	kinds   kindRestorer
	out     *topology.Async
	encoded []byte
	// unreached is at least the bytes that the child was sent and has not reached.
	unreached int
	ended     bool
	vitals    *taskinfo.ReportedLoad
	// counted is the number of the last input that counts as executed, and workedAt the reading of ChildWorks then.
	counted, workedAt int64
}

// NewBolt returns a bolt that runs argv.
func NewBolt(argv []string) *Bolt {
	b := &Bolt{session: session{argv: argv}, base: 1 + rand.Int64N(1<<62)}
	b.changed.L = &b.mu
	return b
}

// Open starts the child.
func (b *Bolt) Open(task *topology.Task) error {
	if err := b.session.open(task); err != nil {
		return err
	}
	b.window = inflight.New(int64(conf.TopologyShellboltMaxPending.Get(task.Conf())), b.session.timeout)
	if conf.TopologyEnableMessageTimeouts.Get(task.Conf()) {
		timeout := (*taskinfo.Task)(task).Info().MessageTimeout
		b.held.lifetime = 2 * timeout
		b.listening.Go(func() { b.renew(timeout) })
	}
	b.vitals = (*taskinfo.Task)(task).Info().Load
	b.vitals.ChildLatency.CompareAndSwap(nil, new(flow.Histogram))
	b.workedAt = b.vitals.ChildBusy.Read(flow.Now())
	b.vitals.ChildPid.Store(int64(b.session.process.Pid()))
	b.session.onQuiet, b.session.beforeSleep = b.quiet, b.sendEmits
	context.AfterFunc(task.Context(), b.end)
	b.listening.Go(func() {
		defer b.end()
		defer b.sendEmits()
		if err := b.listen(); task.Context().Err() == nil {
			err = b.session.explain(err)
			b.blame(err)
			task.Crash(err)
		}
	})
	return nil
}

// Close stops the child.
func (b *Bolt) Close() error {
	b.session.close()
	b.listening.Wait()
	return nil
}

func (b *Bolt) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended {
		b.vitals.ChildBusy.Stop(flow.Now())
	}
	b.ended = true
	b.changed.Broadcast()
}

// await waits, with mu held, until done is true or the bolt has ended.
func (b *Bolt) await(done func() bool) {
	for !b.ended && !done() {
		b.changed.Wait()
	}
}

// Execute waits while the child is too far behind. If the child dies, the crash fails what was kept.
func (b *Bolt) Execute(in topology.Tuple, out *topology.Collector) error {
	b.values = b.values[:0]
	for i := range in.Len() {
		b.values = append(b.values, value.Value(in.Value(i)))
	}
	return b.send(shellwire.Input{Component: in.Component(), Stream: in.Stream(), Task: in.Task(), Values: b.values}, in.Keep, out)
}

// Tick implements [topology.Ticker].
func (b *Bolt) Tick(out *topology.Collector) error {
	tick := shellwire.Tick(conf.TopologyTickTupleFreqSecs.Get(b.session.task.Conf()))
	return b.send(tick, func() topology.Tuple { return topology.Tuple{} }, out)
}

func (b *Bolt) send(in shellwire.Input, keep func() topology.Tuple, out *topology.Collector) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attach(out)
	if b.window.Full() {
		b.await(b.window.HalfEmpty)
	}
	if b.unreached > maxUnreached {
		b.catchUp()
	}
	number, now := b.window.Next(), time.Now()
	in.ID = b.base + number
	b.encoded, err = b.session.codec.AppendInput(b.encoded[:0], in)
	if err != nil {
		return fmt.Errorf("a tuple from %q cannot go to %q: %w", in.Component, b.session.argv, err)
	}
	kept := keep()
	if kept != (topology.Tuple{}) {
		b.kinds.noteInput(kept.Fields(), in.Values)
	}
	for _, excess := range b.held.add(number, kept, now) {
		out.Fail(excess)
	}
	b.session.queue(b.encoded)
	b.unreached += len(b.encoded)
	if !b.ended {
		b.vitals.ChildBusy.Start(flow.Now())
	}
	if b.window.Send() {
		b.heartbeat(now)
	}
	return nil
}

// Flush waits until the child has worked off all that it was sent.
func (b *Bolt) Flush(out *topology.Collector) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attach(out)
	b.catchUp()
	return nil
}

// Drain implements taskinfo.Pipelined.
func (b *Bolt) Drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp()
}

// blame names the input that the child has died of. pystorm fails that one first, and storm.py does not.
func (b *Bolt) blame(why error) {
	b.mu.Lock()
	culprit := b.lastFailed
	if culprit == (topology.Tuple{}) {
		culprit, _ = b.held.find(b.window.Reached() + 1)
	}
	b.mu.Unlock()
	if culprit != (topology.Tuple{}) {
		(*taskinfo.Task)(b.session.task).Info().Blame(flow.Tuple(culprit), why)
	}
}

// noteProgress counts the inputs that the child has newly reached, and shares its time among them. It needs mu.
func (b *Bolt) noteProgress() {
	if b.counted == b.window.Reached() {
		return
	}
	var executed int64
	for b.counted < b.window.Reached() {
		b.counted++
		if t, _ := b.held.find(b.counted); t != (topology.Tuple{}) {
			flow.Tuple(t).CountExecutedByChild()
			executed++
		}
	}
	now := flow.Now()
	worked := b.vitals.ChildBusy.Read(now)
	if executed > 0 {
		b.vitals.ChildLatency.Load().Record(max(worked-b.workedAt, 0) / executed)
	}
	b.workedAt = worked
	if b.window.Empty() && !b.ended {
		b.vitals.ChildBusy.Stop(now)
	}
}

func (b *Bolt) catchUp() {
	ticket := b.heartbeat(time.Now())
	b.await(func() bool { return b.window.Answered(ticket) })
	b.unreached = 0
}

func (b *Bolt) attach(out *topology.Collector) {
	if b.out == nil {
		b.out = out.Async()
		(*flow.AsyncHandle)(b.out).EnableBatching()
		b.changed.Broadcast()
	}
}

func (b *Bolt) heartbeat(now time.Time) (ticket int64) {
	b.encoded, _ = b.session.codec.AppendInput(b.encoded[:0], shellwire.Heartbeat(b.base)) // It has no values to refuse.
	b.session.queue(b.encoded)
	return b.window.Heartbeat(now)
}

func (b *Bolt) quiet() (owed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.window.Quiet(now)
	b.noteProgress()
	b.changed.Broadcast()
	owed = b.window.Waiting()
	if !owed {
		// A child that has not been asked may have been idle all through its silence.
		b.workedAt = b.vitals.ChildBusy.Read(flow.Now())
		b.heartbeat(now)
	}
	return owed
}
