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

// maxUnreachedBytes bounds a window of large tuples, in bytes.
const maxUnreachedBytes = 16 << 20

// Bolt streams its inputs to a child. A goroutine of its own listens to the child, and emits and acks for it.
type Bolt struct {
	session session
	// base turns an input's number into an id that other tasks and restarts do not share.
	base       int64
	goroutines sync.WaitGroup
	// Scratch space: values for the task's goroutine, anchors for the listening one.
	values  []value.Value
	anchors []topology.Tuple
	// unflushed is out while the listener has emits that it has yet to send.
	unflushed *topology.Async
	// lastFailed is the input that the child has failed, unless it has acked one since.
	lastFailed topology.Tuple

	// mu is taken before the process's own lock, so that inputs go out in the window's order.
	mu      sync.Mutex
	changed sync.Cond
	limiter *inflight.Limiter
	unacked unackedInputs
	kinds   kindRestorer
	out     *topology.Async
	encoded []byte
	// unreachedBytes is at least the bytes that the child was sent and has not reached.
	unreachedBytes int
	ended          bool
	load           *taskinfo.ReportedLoad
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
	b.limiter = inflight.New(int64(conf.TopologyShellboltMaxPending.Get(task.Conf())), b.session.timeout)
	if conf.TopologyEnableMessageTimeouts.Get(task.Conf()) {
		timeout := (*taskinfo.Task)(task).Info().MessageTimeout
		b.unacked.lifetime = 2 * timeout
		b.goroutines.Go(func() { b.resetTimeouts(timeout) })
	}
	b.load = (*taskinfo.Task)(task).Info().Load
	b.load.ChildLatency.CompareAndSwap(nil, new(flow.Histogram))
	b.workedAt = b.load.ChildBusy.Read(flow.Now())
	b.load.ChildPid.Store(int64(b.session.process.Pid()))
	b.session.onSilence, b.session.beforeSleep = b.handleSilence, b.flushEmits
	context.AfterFunc(task.Context(), b.end)
	b.goroutines.Go(func() {
		defer b.end()
		defer b.flushEmits()
		if err := b.readLoop(); task.Context().Err() == nil {
			err = b.session.killAndExplain(err)
			b.blame(err)
			task.Crash(err)
		}
	})
	return nil
}

// Close stops the child.
func (b *Bolt) Close() error {
	b.session.close()
	b.goroutines.Wait()
	return nil
}

func (b *Bolt) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended {
		b.load.ChildBusy.Stop(flow.Now())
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
	if b.limiter.Full() {
		b.await(b.limiter.HalfEmpty)
	}
	if b.unreachedBytes > maxUnreachedBytes {
		b.catchUp()
	}
	number, now := b.limiter.Next(), time.Now()
	in.ID = b.base + number
	b.encoded, err = b.session.codec.AppendInput(b.encoded[:0], in)
	if err != nil {
		return fmt.Errorf("a tuple from %q cannot go to %q: %w", in.Component, b.session.argv, err)
	}
	kept := keep()
	if kept != (topology.Tuple{}) {
		b.kinds.recordInput(kept.Fields(), in.Values)
	}
	for _, excess := range b.unacked.add(number, kept, now) {
		out.Fail(excess)
	}
	b.session.queue(b.encoded)
	b.unreachedBytes += len(b.encoded)
	if !b.ended {
		b.load.ChildBusy.Start(flow.Now())
	}
	if b.limiter.RecordTuple() {
		b.sendHeartbeat(now)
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
		culprit, _ = b.unacked.find(b.limiter.Reached() + 1)
	}
	b.mu.Unlock()
	if culprit != (topology.Tuple{}) {
		(*taskinfo.Task)(b.session.task).Info().Blame(flow.Tuple(culprit), why)
	}
}

// recordProgress counts the inputs that the child has newly reached, and shares its time among them. It needs mu.
func (b *Bolt) recordProgress() {
	if b.counted == b.limiter.Reached() {
		return
	}
	var executed int64
	for b.counted < b.limiter.Reached() {
		b.counted++
		if t, _ := b.unacked.find(b.counted); t != (topology.Tuple{}) {
			flow.Tuple(t).CountExecutedByChild()
			executed++
		}
	}
	now := flow.Now()
	worked := b.load.ChildBusy.Read(now)
	if executed > 0 {
		b.load.ChildLatency.Load().Record(max(worked-b.workedAt, 0) / executed)
	}
	b.workedAt = worked
	if b.limiter.Empty() && !b.ended {
		b.load.ChildBusy.Stop(now)
	}
}

func (b *Bolt) catchUp() {
	ticket := b.sendHeartbeat(time.Now())
	b.await(func() bool { return b.limiter.Answered(ticket) })
	b.unreachedBytes = 0
}

func (b *Bolt) attach(out *topology.Collector) {
	if b.out == nil {
		b.out = out.Async()
		(*flow.AsyncHandle)(b.out).EnableBatching()
		b.changed.Broadcast()
	}
}

func (b *Bolt) sendHeartbeat(now time.Time) (ticket int64) {
	b.encoded, _ = b.session.codec.AppendInput(b.encoded[:0], shellwire.Heartbeat(b.base)) // It has no values to refuse.
	b.session.queue(b.encoded)
	return b.limiter.RecordHeartbeat(now)
}

func (b *Bolt) handleSilence() (owed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.limiter.RecordSilence(now)
	b.recordProgress()
	b.changed.Broadcast()
	owed = b.limiter.AwaitsSync()
	if !owed {
		// A child that has not been asked may have been idle all through its silence.
		b.workedAt = b.load.ChildBusy.Read(flow.Now())
		b.sendHeartbeat(now)
	}
	return owed
}
