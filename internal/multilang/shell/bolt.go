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
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/multilang/inflight"
	"github.com/gale/gale/internal/multilang/session"
	"github.com/gale/gale/topology"
)

// The shell bolt's writer and reader
//
// A shell bolt does not wait for its child after each tuple. Four goroutines share the work:
//
//   - The task's goroutine is the writer. Execute keeps the input, numbers it, stores it in unacked, and queues its
//     encoding. It waits only while the in-flight limit is reached (package inflight).
//   - A goroutine of package child writes the queue to the pipe, so nobody else blocks on a full pipe.
//   - The reader (reader.go) handles the child's messages. It emits, acks and fails through the AsyncCollector, and
//     answers emits with task ids. Acks, fails and syncs tell it how far the child has come, and it then wakes the
//     writer.
//   - A fourth resets the time-outs of the inputs that wait in the pipe (timeouts.go).
//
// Invariants:
//
//   - mu guards the limiter and unacked. Inputs and heartbeats are queued under mu, so they reach the child in the
//     order in which the limiter has counted them. The child answers in that order, so a sync proves that it has
//     processed every input before the heartbeat. Flush and Drain wait for such a sync.
//   - The reader does not hold mu while it emits, since an emit may wait for credit. It does not read meanwhile, so
//     the child stalls, the limit is reached, and Execute waits: that is how backpressure passes through a child.
//   - The reader's emits and acks are batched. It flushes them before it sleeps and before it handles a sync, so all
//     that a Flush has waited for is sent when that returns.
//   - Only the time in which the reader waits for an answer that is owed counts toward the child's time-out. So
//     backpressure cannot make a child look hung.
//   - Every wait on changed also ends when the bolt has ended. If the child dies, the reader ends the bolt and
//     crashes the task, which fails the kept inputs.
//
// The simpler designs fail. One goroutine that writes a tuple and reads up to its ack would make a round trip for
// each tuple, and would hang on a child that acks in batches. Writing to the pipe directly would deadlock: the child
// blocks on its full output, while the reader blocks on the child's full input with the task ids for an emit.

// maxUnreachedBytes bounds the bytes in flight, since the limiter counts only tuples.
const maxUnreachedBytes = 16 << 20

// Bolt streams its inputs to a child, and emits and acks for it.
type Bolt struct {
	session session.Session
	// base turns an input's number into an id that other tasks and restarts do not share.
	base       int64
	goroutines sync.WaitGroup
	// The limiter has one of these bounds, by the kind of the latest input.
	maxUntracked, maxTracked int64
	// These are scratch space: values for the writer, and anchors for the reader.
	values  []value.Value
	anchors []topology.Tuple
	// unflushed is set to out while the reader has emits or acks that it has yet to flush.
	unflushed *topology.Async
	// lastFailed is the input that the child has failed, unless it has acked one since.
	lastFailed topology.Tuple

	// mu is taken before the process's own lock.
	mu      sync.Mutex
	changed sync.Cond
	limiter *inflight.Limiter
	unacked unackedInputs
	kinds   kindRestorer
	out     *topology.Async
	encoded []byte
	// previous is the last input that was queued, without its values.
	previous shellwire.Input
	// Until stepwiseUntil, a heartbeat follows each input. See blame.
	stepwiseUntil time.Time
	// unreachedBytes is at least the bytes that the child was sent and has not reached.
	unreachedBytes int
	ended          bool
	load           *taskinfo.ReportedLoad
	// counted is the number of the last input that counts as executed, and workedAt the reading of ChildBusy at that
	// time.
	counted, workedAt int64
}

// NewBolt returns a bolt that runs argv.
func NewBolt(argv []string) *Bolt {
	b := &Bolt{session: session.Session{Argv: argv}, base: 1 + rand.Int64N(1<<62)}
	b.changed.L = &b.mu
	return b
}

// Open starts the child.
func (b *Bolt) Open(task *topology.Task) error {
	// Nimbus has checked the other topologies, but cannot tell which bolts of a Go program are shell bolts.
	if info := (*taskinfo.Task)(task).Info(); info.Component.Kind == model.Go {
		if err := model.CheckStateless(info.Component.ID, info.Conf); err != nil {
			return err
		}
	}
	if err := b.session.Open(task); err != nil {
		return err
	}
	b.maxUntracked, b.maxTracked = pendingLimits(task.Conf(), b.session.Batched)
	b.limiter = inflight.New(b.maxUntracked, b.session.Timeout)
	if conf.TopologyEnableMessageTimeouts.Get(task.Conf()) {
		timeout := (*taskinfo.Task)(task).Info().MessageTimeout
		b.unacked.lifetime = 2 * timeout
		b.goroutines.Go(func() { b.resetTimeouts(timeout) })
	}
	b.load = (*taskinfo.Task)(task).Info().Load
	if diedAt := b.load.ChildDiedAt.Load(); diedAt != 0 {
		b.stepwiseUntil = time.Now().Add(2*(*taskinfo.Task)(task).Info().MessageTimeout - time.Duration(flow.Now()-diedAt))
	}
	b.workedAt = b.load.ChildBusy.Read(flow.Now())
	b.load.SetChild(b.session.Process.Pid())
	b.session.OnSilence, b.session.BeforeSleep = b.handleSilence, b.flushEmits
	context.AfterFunc(task.Context(), b.end)
	b.goroutines.Go(func() {
		defer b.end()
		defer b.flushEmits()
		if err := b.readLoop(); task.Context().Err() == nil {
			err = b.session.KillAndExplain(err)
			b.blame(err)
			task.Crash(err)
		}
	})
	return nil
}

// IsShellBolt lets a submit recognize the bolt.
func (*Bolt) IsShellBolt() {}

// Close stops the child.
func (b *Bolt) Close() error {
	b.session.Close()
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

// Execute queues a tuple for the child. It waits while the child is too far behind.
func (b *Bolt) Execute(in topology.Tuple, out *topology.Collector) error {
	b.values = b.values[:0]
	for i := range in.Len() {
		b.values = append(b.values, value.Value(in.Value(i)))
	}
	b.boundLimiter(flow.Tuple(in).IsTracked())
	return b.send(shellwire.Input{Component: in.Component(), Stream: in.Stream(), Task: in.Task(), Values: b.values}, in.Keep, out)
}

func (b *Bolt) boundLimiter(tracked bool) {
	bound := b.maxUntracked
	if tracked {
		bound = b.maxTracked
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limiter.SetMaxSize(bound) {
		b.sendHeartbeat(time.Now())
	}
}

// Tick implements [topology.Ticker].
func (b *Bolt) Tick(out *topology.Collector) error {
	tick := shellwire.Tick(conf.TopologyTickTupleFreqSecs.Get(b.session.Task.Conf()))
	return b.send(tick, func() topology.Tuple { return topology.Tuple{} }, out)
}

func (b *Bolt) send(in shellwire.Input, keep func() topology.Tuple, out *topology.Collector) error {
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
	if err := b.encode(in); err != nil {
		return fmt.Errorf("a tuple from %q cannot go to %q: %w", in.Component, b.session.Argv, err)
	}
	kept := keep()
	if kept != (topology.Tuple{}) {
		b.kinds.recordInput(kept.Fields(), in.Values)
	}
	for _, excess := range b.unacked.add(number, kept, now) {
		out.Fail(excess)
	}
	b.session.Queue(b.encoded)
	b.unreachedBytes += len(b.encoded)
	if !b.ended {
		b.load.ChildBusy.Start(flow.Now())
	}
	if b.limiter.RecordTuple() || now.Before(b.stepwiseUntil) {
		b.sendHeartbeat(now)
	}
	return nil
}

// encode puts an input into b.encoded, in its short form if it has one. The caller holds mu.
func (b *Bolt) encode(in shellwire.Input) (err error) {
	if b.session.Batched && in.Follows(b.previous) {
		b.encoded, err = b.session.Codec.Append(b.encoded[:0], shellwire.List(in.Values...))
	} else {
		b.encoded, err = b.session.Codec.AppendInput(b.encoded[:0], in)
	}
	if err == nil {
		b.previous, b.previous.Values = in, nil
	}
	return err
}

// Flush waits until the child has processed all that it was sent.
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

// blame names the input that has made the child die. pystorm fails that input first. storm.py does not, so it is
// taken to be the first that the child has not reached.
//
// A batching child that dies without an error takes its last acks with it, so the first input without one may be
// innocent. Then none is named. The next child gets a heartbeat after each input until the replays are over, and so
// shows exactly how far it has come.
func (b *Bolt) blame(why error) {
	b.mu.Lock()
	culprit := b.lastFailed
	if b.session.Batched && b.session.LastError == "" {
		b.load.ChildDiedAt.Store(flow.Now())
		culprit = topology.Tuple{}
		if time.Now().Before(b.stepwiseUntil) {
			culprit, _ = b.unacked.find(b.limiter.Reached() + 1)
		}
	} else if culprit == (topology.Tuple{}) {
		culprit, _ = b.unacked.find(b.limiter.Reached() + 1)
	}
	b.mu.Unlock()
	if culprit != (topology.Tuple{}) {
		(*taskinfo.Task)(b.session.Task).Info().Blame(flow.Tuple(culprit), why)
	}
}

// recordProgress counts the inputs that the child has newly reached as executed, and divides its busy time among
// them. The caller holds mu.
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

// catchUp sends a heartbeat, and waits for its answer. The caller holds mu.
func (b *Bolt) catchUp() {
	ticket := b.sendHeartbeat(time.Now())
	b.await(func() bool { return b.limiter.Answered(ticket) })
	b.unreachedBytes = 0
}

// attach gives the reader its collector, at the bolt's first call that has one. The caller holds mu.
func (b *Bolt) attach(out *topology.Collector) {
	if b.out == nil {
		b.out = out.Async()
		(*flow.AsyncHandle)(b.out).EnableBatching()
		b.changed.Broadcast()
	}
}

func (b *Bolt) sendHeartbeat(now time.Time) (ticket int64) {
	_ = b.encode(shellwire.Heartbeat(b.base)) // It has no values to refuse.
	b.session.Queue(b.encoded)
	return b.limiter.RecordHeartbeat(now)
}

// handleSilence reports whether the child owes an answer. If it does not, it is sent a heartbeat.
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
