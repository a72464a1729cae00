package task

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// bolt is the state of a bolt task. It outlives the instances, so a new one goes on within the same batch.
type bolt struct {
	*Task
	ledger  *flow.PendingInputs
	shared  *flow.AsyncCollector
	cursor  *flow.Cursor
	latency flow.Histogram
	ends    *ends
	// keys is nil unless the bolt shares keys among several tasks.
	keys *hotKeys

	backlog []*flow.Batch
	next    int // in backlog
	// held are the batches that wait behind a barrier.
	held      []*flow.Batch
	callbacks callbackFailures
	// cycle holds new input back, if tuples also come round a cycle.
	cycle cycleAdmission
	// executedAtTick and stuckTicks belong to the goroutine of the clock.
	executedAtTick, stuckTicks int64
	// loaded says that the cursor is in backlog[next], and executing that its tuple is unfinished.
	loaded, executing bool
	// unflushed and unfinished say that Flush and finish were not called since the last input, or ever.
	unflushed, unfinished bool
	tickDue, expiryDue    atomic.Bool
	// lastBarrier is the last that the task has sent on.
	lastBarrier atomic.Int64
	// blamed says that the instance has named the tuple that it is crashing of.
	blamed atomic.Bool
	// soundAt is the time of the last crash before which the bolt had acked more, up to ackedAtCrash.
	ackedAtCrash, soundAt int64
	// rested says that the task has had no batch since it was parked.
	rested bool

	// These are the instance's. barriers and failures are nil without checkpoints.
	clocks   *clocks
	barriers *barriers
	failures *failures
}

func newBolt(t *Task) *bolt {
	b := &bolt{Task: t, ledger: flow.NewPendingInputs(t.env.Net.Graph, t.component, t.id, &t.env.Clock), ends: newEnds(t.env.Net, t.component), unfinished: true}
	b.cycle.bolt, b.callbacks.bolt = t.component, b
	t.out = flow.NewBoltOutbox(t.links, b.ledger)
	b.shared, b.cursor = flow.NewAsyncCollector(t.out), (*flow.Cursor)(t.out)
	if t.component.Count() > 1 && b.ledger.Keyed() {
		b.keys = &hotKeys{sampledAt: flow.Now()}
	}
	return b
}

func (b *bolt) serve(life context.Context, instance any) (err error) {
	crash := b.crash
	b.shared.Attach(life, func(recovered any) { crash(flow.PanicError(recovered)) })
	if b.run != nil {
		if err := b.startCheckpoints(life, instance); err != nil {
			return err
		}
		defer b.barriers.alarm.stop()
		defer b.failures.alarm.stop()
	}
	b.clocks = newClocks(b)
	defer b.clocks.stop()
	code := b.withoutWarmUp(instance.(topology.Bolt))
	if _, ok := instance.(topology.Ticker); ok {
		defer b.startTicks()()
	}
	for {
		b.bell.ClearInterrupt()
		if err := context.Cause(life); err != nil || b.run != nil && b.run.Context.Err() != nil {
			return err
		}
		if b.env.Phase() == Closing {
			return b.finish(instance)
		}
		if err := b.attend(instance); err != nil {
			return err
		}
		if b.next == len(b.backlog) {
			b.backlog, b.next = b.inbox.Take(b.backlog), 0
			if len(b.component.Feedback) > 0 {
				b.backlog = b.cycle.admit(b.backlog, flow.Now())
			}
		}
		if b.failures != nil && !b.loaded && len(b.backlog) > 0 && !b.failures.admitsBatch() {
			b.park(false)
		} else if len(b.backlog) > 0 {
			err = b.work(code)
		} else {
			err = b.rest(instance)
		}
		if err != nil {
			return err
		}
	}
}

func (b *bolt) startCheckpoints(life context.Context, instance any) error {
	inFlight, err := b.restore(life, instance)
	if err != nil {
		return err
	}
	var traits checkpointing.Traits
	if b.store.IsUsed() {
		traits.Stateful = []string{b.component.ID}
	}
	if err := b.awaitGo(life, traits); err != nil {
		return err
	}
	b.failures = newFailures(life, b, instance, inFlight)
	b.shared.Exclusively(func() { b.links.Failures = b.failures })
	b.barriers, err = newBarriers(life, b, instance)
	return err
}

// attend does what is due between batches.
func (b *bolt) attend(instance any) error {
	b.out.ApplyTap()
	b.store.EvictIfFull()
	if b.expiryDue.Load() && b.expiryDue.Swap(false) {
		b.expire()
	}
	if b.failures != nil && !b.loaded {
		b.failures.attend(instance.(topology.Bolt))
	}
	if err := b.clocks.advance(); err != nil {
		return err
	}
	if b.tickDue.Load() && b.tickDue.Swap(false) {
		if err := instance.(topology.Ticker).Tick((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Tick: %w", err)
		}
		b.out.SetTime(0)
	}
	if b.barriers != nil {
		return b.barriers.attend()
	}
	return nil
}

var errNeverSettled = errors.New("the bolt has kept the tuple for longer than the message time-out, and has neither acked nor failed it")

// expire deals with the kept tuples that the bolt seems to have forgotten.
func (b *bolt) expire() {
	timedOut, untracked := b.ledger.Expire()
	for _, t := range timedOut {
		b.failures.schedule(t, errNeverSettled, "")
	}
	if untracked > 0 {
		b.errors.report(fmt.Errorf("checkpoints and watermarks no longer wait for %d untracked tuples that the bolt has kept; ack or fail every tuple", untracked))
	}
}

// inputEnded reports whether the bolt has executed all that it will get.
func (b *bolt) inputEnded() bool {
	return b.ends.ended() && (b.failures == nil || !b.failures.pending())
}

func (b *bolt) rest(instance any) error {
	phase := b.env.Phase()
	isolated, ended := phase >= Isolated, b.inputEnded()
	quiet := ended || b.failures == nil && b.ends.quiet(isolated)
	// The stop of another worker is no reason to emit what is incomplete.
	if ended || quiet && phase > Running {
		if err := b.finish(instance); err != nil {
			return err
		}
	}
	// The end closes windows downstream, so it waits for kept tuples wherever barriers or watermarks do.
	// Elsewhere a bolt may forget a tuple, and leave it to its time-out.
	if ordered := b.barriers != nil || b.clocks.announcer != nil; quiet && !isolated && ordered && b.ledger.WatchPending(b.bell) {
		quiet = false
	}
	if quiet && ended {
		b.markEnd(flow.EndOfStream, b.shared.WatchEmits())
	} else if quiet {
		b.markEnd(flow.Stop, b.shared.WatchEmits())
	}
	b.clocks.setAlarm()
	b.park(quiet)
	b.rested = true
	return nil
}

// work goes on with the current batch, until it ends or the bell rings.
func (b *bolt) work(code topology.Bolt) (err error) {
	batch, cursor := b.backlog[b.next], b.cursor
	if b.barriers != nil && b.barriers.holds(batch) {
		b.held, b.next = append(b.held, batch), b.next+1
		return nil
	}
	if b.throttle != nil && batch.Len() > 0 {
		if b.throttled() {
			return nil
		}
		b.throttle.spend(1)
		b.bell.Interrupt() // which ends the loops below after one tuple
	}
	started := flow.Now()
	if !b.loaded {
		if b.keys != nil {
			b.keys.sample(b.ledger, batch, started)
		}
		cursor.Load(batch, started)
		b.loaded = true
		if batch.Len() > 0 {
			b.unflushed, b.unfinished = true, true
			b.ends.resume(batch.From)
		}
	}
	left, events := cursor.Remaining(), b.out.Operations()
	b.executing = true
	assigner := b.clocks.assigner
	if assigner != nil {
		assigner.begin(batch)
	}
	switch {
	case b.failures != nil:
		b.executeInRun(code)
	case len(batch.Times) > 0:
		b.execute(code, true)
	case batch.Plain > 0:
		b.executePlain(code)
	default:
		b.execute(code, false)
	}
	if assigner != nil {
		assigner.end(batch)
	}
	if executed := left - cursor.Remaining(); executed > 0 {
		b.latency.Record((flow.Now() - started) / int64(executed))
	}
	// Go runs the goroutine that was woken last, so the ack would put the spout ahead of the
	// task that got the emits. Only an idle bolt gives way: a busy one would lose its turn each time.
	if b.rested && left == 1 && batch.Plain == 0 && b.out.SentSince(events) {
		runtime.Gosched()
	}
	cursor.Finish()
	b.executing, b.rested = false, false
	if cursor.Remaining() == 0 {
		b.ends.note(batch)
		if b.component.SendsWatermarks() {
			b.clocks.senders.note(batch)
		}
		if b.barriers != nil {
			err = b.barriers.count(batch)
		}
		b.next, b.loaded = b.next+1, false
		b.inbox.Done(batch)
	}
	return err
}

func (b *bolt) execute(code topology.Bolt, timed bool) {
	for cursor := b.cursor; ; {
		var in flow.Tuple
		var ok bool
		if timed {
			in, ok = cursor.NextTimed()
		} else {
			in, ok = cursor.Next()
		}
		if !ok {
			return
		}
		if err := code.Execute(topology.Tuple(in), (*topology.Collector)(cursor)); err != nil {
			b.fail(err)
		}
		if b.bell.Interrupted() {
			return
		}
	}
}

func (b *bolt) executeInRun(code topology.Bolt) {
	for in, ok := b.cursor.NextTimed(); ok; in, ok = b.cursor.NextTimed() {
		b.failures.execute(code, in)
		if b.bell.Interrupted() {
			return
		}
	}
}

// executePlain is a loop of its own so that its cursor is inlined.
func (b *bolt) executePlain(code topology.Bolt) {
	cursor, bell := b.cursor, b.bell
	for in, ok := cursor.NextPlain(); ok; in, ok = cursor.NextPlain() {
		if err := code.Execute(topology.Tuple(in), (*topology.Collector)(cursor)); err != nil {
			b.fail(err)
		}
		if bell.Interrupted() {
			return
		}
	}
}

func (b *bolt) fail(err error) {
	b.cursor.Fail(err)
	b.errors.report(err)
}

// finish gets out of the bolt what waits for more input.
func (b *bolt) finish(instance any) error {
	if !b.unfinished {
		return nil
	}
	if err := b.store.FireAllTimers(state.EventTime); err != nil {
		return fmt.Errorf("in a timer or a window: %w", err)
	}
	b.unflushed, b.store.InputEnded = true, true
	defer func() { b.store.InputEnded = false }()
	if err := b.flushIfNeeded(instance); err != nil {
		return err
	}
	b.unfinished = false
	return nil
}

func (b *bolt) flushIfNeeded(instance any) error {
	if flusher, ok := instance.(topology.Flusher); ok && b.unflushed {
		if err := flusher.Flush((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Flush: %w", err)
		}
	}
	b.unflushed = false
	b.out.SetTime(0)
	return nil
}

func (b *bolt) startTicks() (stop func()) {
	interval := b.code.Tick
	if interval <= 0 {
		interval = conf.TopologyTickTupleFreqSecs.Duration(b.conf)
	}
	if interval <= 0 {
		return func() {}
	}
	stopTicks := Every(interval, func() {
		b.tickDue.Store(true)
		b.bell.Interrupt()
	})
	return func() {
		stopTicks()
		b.tickDue.Store(false)
	}
}

func (b *bolt) crashed(cause error) {
	if b.run != nil {
		if b.executing {
			b.suspects().note(b.cursor.Current(), cause)
		}
		return
	}
	if acked := b.ledger.Acked(); acked > b.ackedAtCrash {
		b.ackedAtCrash, b.soundAt = acked, flow.Now()
	}
	b.poisoned = (b.executing || b.blamed.Load()) && b.soundAt != 0 && flow.Now()-b.soundAt < suspectMemory
	if b.blamed.Swap(false) {
		cause = nil
	}
	if b.executing {
		b.executing = false
		b.cursor.Fail(cause)
		cause = nil
	}
	b.out.FailKept(cause)
}

// blame names the kept tuple that the instance is about to crash of, so that the others do not count as poison.
func (b *bolt) blame(t flow.Tuple, why error) {
	if b.env.Checkpointed() {
		b.suspects().note(t, why)
	} else {
		b.blamed.Store(true)
		b.links.SendFailReason(t, why)
	}
}

func (b *bolt) enterRun() {
	b.shared.SetAttempt(b.run.ID)
	b.ledger.SetListUntracked(true)
	b.letters.enterRun(b.run)
	b.ends = newEnds(b.env.Net, b.component)
}

func (b *bolt) leaveRun() {
	if b.executing {
		b.executing = false
		b.cursor.Fail(nil)
	}
	b.out.FailKept(nil)
	b.out.Flush()
	b.barriers, b.failures = nil, nil
	for _, batch := range slices.Concat(b.held, b.backlog[b.next:], b.cycle.waiting) {
		b.inbox.Done(batch)
	}
	b.backlog, b.next, b.held, b.cycle.waiting, b.loaded = nil, 0, nil, nil, false
}

// clockTicked restarts the time-outs of the tuples that wait for the task, unless it is stuck in
// user code or is down. Replaying a tuple that is only queued would lengthen the queue.
func (b *bolt) clockTicked() {
	executed := b.ledger.Executed()
	waits := b.times.parked.Running() && !b.times.down.Running()
	if b.links.TakeLiveness() || executed != b.executedAtTick || waits {
		b.links.SendAcks(b.inbox.TimeoutResets(b.env.Net.Graph))
		b.stuckTicks = 0
	} else if b.inbox.Queued() > 0 && !b.times.down.Running() {
		b.noteStuck()
	}
	if executed != b.executedAtTick && b.env.Checkpointed() {
		b.env.Recovery.Advanced(b.lastBarrier.Load())
	}
	if b.env.Checkpointed() {
		b.links.SendAcks(b.ledger.RetryTimeoutResets())
	}
	b.executedAtTick = executed
	if !b.env.exactlyOnce() && b.ledger.HasListed() {
		b.expiryDue.Store(true)
		b.bell.Wake()
	}
}

// noteStuck reports a call of user code that has lasted for a message time-out, and again after each ten more.
func (b *bolt) noteStuck() {
	b.stuckTicks++
	if b.stuckTicks%(10*flow.TicksPerTimeout) == flow.TicksPerTimeout {
		secs := int64(conf.TopologyMessageTimeoutSecs.Get(b.conf)) * b.stuckTicks / flow.TicksPerTimeout
		b.errors.report(fmt.Errorf("the task has taken no tuple for %d s, since a call of its code has not returned; gale profile %s stacks shows where", secs, conf.TopologyName.Get(b.conf)))
	}
}

func (b *bolt) addStats(s *gale.TaskStats) {
	addOutputStats(s, b.shared.Stats())
	latency, hasChild := &b.latency, b.ChildPid() != 0
	if hasChild {
		latency = b.vitals.ChildLatency.Load()
	}
	setInputStats(s, b.ledger.Stats(hasChild))
	s.Latency, s.Queued = thriftHistogram(latency.Snapshot()), b.inbox.Queued()
	if b.keys != nil {
		s.HotKeys, s.RecentInputs = b.keys.top(), new(b.keys.recentInputs(b.inbox.Arrived(), flow.Now()))
	}
}
