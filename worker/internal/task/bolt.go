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
	pendingInputs *flow.PendingInputs
	async         *flow.AsyncCollector
	cursor        *flow.Cursor
	latency       flow.Histogram
	ends          *senderEnds
	// hotKeys is nil unless the bolt shares keys among several tasks.
	hotKeys *hotKeys

	backlog []*flow.Batch
	next    int // in backlog
	// heldBatches are the batches that wait behind a barrier.
	heldBatches []*flow.Batch
	callbacks   callbackFailures
	// cycle holds new input back, if tuples also come round a cycle.
	cycle cycleAdmission
	// executedAtTick and stuckTicks belong to the goroutine of the clock.
	executedAtTick, stuckTicks int64
	// loaded says that the cursor is in backlog[next], and executing that its tuple is unfinished.
	loaded, executing bool
	// needsFlush and unfinished say that Flush and finish were not called since the last input, or ever.
	needsFlush, needsFinalFlush bool
	tickDue, expiryDue          atomic.Bool
	// lastBarrier is the last that the task has sent on.
	lastBarrier atomic.Int64
	// blamed says that the instance has named the tuple that it is crashing of.
	blamed atomic.Bool
	// progressAt is the time of the last crash before which the bolt had acked more, up to ackedAtCrash.
	ackedAtCrash, progressAt int64
	// wasIdle says that the task has had no batch since it was parked.
	wasIdle bool

	// These are the instance's. barriers and failures are nil without checkpoints.
	timers   *timerService
	barriers *barrierAligner
	failures *failureHandler
}

func newBolt(t *Task) *bolt {
	b := &bolt{Task: t, pendingInputs: flow.NewPendingInputs(t.env.Net.Graph, t.component, t.id, &t.env.TimeoutClock), ends: newSenderEnds(t.env.Net, t.component), needsFinalFlush: true}
	b.cycle.bolt, b.callbacks.bolt = t.component, b
	t.out = flow.NewBoltOutbox(t.gate, b.pendingInputs)
	b.async, b.cursor = flow.NewAsyncCollector(t.out), (*flow.Cursor)(t.out)
	if t.component.Count() > 1 && b.pendingInputs.Keyed() {
		b.hotKeys = &hotKeys{sampledAt: flow.Now()}
	}
	return b
}

func (b *bolt) runLoop(instanceCtx context.Context, instance any) (err error) {
	crash := b.crash
	b.async.Attach(instanceCtx, func(recovered any) { crash(flow.PanicError(recovered)) })
	if b.attempt != nil {
		if err := b.startCheckpoints(instanceCtx, instance); err != nil {
			return err
		}
		defer b.barriers.alarm.stop()
		defer b.failures.alarm.stop()
	}
	b.timers = newTimerService(b)
	defer b.timers.stop()
	code := b.withoutWarmUp(instance.(topology.Bolt))
	if _, ok := instance.(topology.Ticker); ok {
		defer b.startTicks()()
	}
	for {
		b.notifier.ClearInterrupt()
		if err := context.Cause(instanceCtx); err != nil || b.attempt != nil && b.attempt.Context.Err() != nil {
			return err
		}
		if b.env.Phase() == Closing {
			return b.flushAtEnd(instance)
		}
		if err := b.handleEvents(instance); err != nil {
			return err
		}
		if b.next == len(b.backlog) {
			b.backlog, b.next = b.inbox.Take(b.backlog), 0
			if len(b.component.Feedback) > 0 {
				b.backlog = b.cycle.admit(b.backlog, flow.Now())
			}
		}
		if b.failures != nil && !b.loaded && len(b.backlog) > 0 && !b.failures.tryAdmitBatch() {
			b.park(false)
		} else if len(b.backlog) > 0 {
			err = b.processBatch(code)
		} else {
			err = b.idle(instance)
		}
		if err != nil {
			return err
		}
	}
}

func (b *bolt) startCheckpoints(instanceCtx context.Context, instance any) error {
	inFlight, err := b.restore(instanceCtx, instance)
	if err != nil {
		return err
	}
	var traits checkpointing.Traits
	if b.store.IsUsed() {
		traits.Stateful = []string{b.component.ID}
	}
	if err := b.awaitStart(instanceCtx, traits); err != nil {
		return err
	}
	b.failures = newFailureHandler(instanceCtx, b, instance, inFlight)
	b.async.Exclusively(func() { b.gate.Failures = b.failures })
	b.barriers, err = newBarrierAligner(instanceCtx, b, instance)
	return err
}

// handleEvents does what is due between batches.
func (b *bolt) handleEvents(instance any) error {
	b.out.ApplyTap()
	b.store.EvictIfFull()
	if b.expiryDue.Load() && b.expiryDue.Swap(false) {
		b.expireKept()
	}
	if b.failures != nil && !b.loaded {
		b.failures.runDueRetries(instance.(topology.Bolt))
	}
	if err := b.timers.advance(); err != nil {
		return err
	}
	if b.tickDue.Load() && b.tickDue.Swap(false) {
		if err := instance.(topology.Ticker).Tick((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Tick: %w", err)
		}
		b.out.SetTime(0)
	}
	if b.barriers != nil {
		return b.barriers.advance()
	}
	return nil
}

var errNeverAcked = errors.New("the bolt has kept the tuple for longer than the message time-out, and has neither acked nor failed it")

// expireKept deals with the kept tuples that the bolt seems to have forgotten.
func (b *bolt) expireKept() {
	timedOut, untracked := b.pendingInputs.Expire()
	for _, t := range timedOut {
		b.failures.schedule(t, errNeverAcked, "")
	}
	if untracked > 0 {
		b.errors.report(fmt.Errorf("checkpoints and watermarks no longer wait for %d untracked tuples that the bolt has kept; ack or fail every tuple", untracked))
	}
}

// inputEnded reports whether the bolt has executed all that it will get.
func (b *bolt) inputEnded() bool {
	return b.ends.ended() && (b.failures == nil || !b.failures.hasRetries())
}

func (b *bolt) idle(instance any) error {
	phase := b.env.Phase()
	isolated, ended := phase >= Isolated, b.inputEnded()
	quiet := ended || b.failures == nil && b.ends.endedOrStopped(isolated)
	// The stop of another worker is no reason to emit what is incomplete.
	if ended || quiet && phase > Running {
		if err := b.flushAtEnd(instance); err != nil {
			return err
		}
	}
	// The end closes windows downstream, so it waits for kept tuples wherever barriers or watermarks do.
	// Elsewhere a bolt may forget a tuple, and leave it to its time-out.
	if ordered := b.barriers != nil || b.timers.emitter != nil; quiet && !isolated && ordered && b.pendingInputs.WatchPending(b.notifier) {
		quiet = false
	}
	if quiet && ended {
		b.sendEnd(flow.EndOfStream, b.async.WatchEmits())
	} else if quiet {
		b.sendEnd(flow.Stop, b.async.WatchEmits())
	}
	b.timers.setAlarm()
	b.park(quiet)
	b.wasIdle = true
	return nil
}

// processBatch goes on with the current batch, until it ends or the bell rings.
func (b *bolt) processBatch(code topology.Bolt) (err error) {
	batch, cursor := b.backlog[b.next], b.cursor
	if b.barriers != nil && b.barriers.blocks(batch) {
		b.heldBatches, b.next = append(b.heldBatches, batch), b.next+1
		return nil
	}
	if b.throttle != nil && batch.Len() > 0 {
		if b.waitForThrottle() {
			return nil
		}
		b.throttle.spend(1)
		b.notifier.Interrupt() // which ends the loops below after one tuple
	}
	started := flow.Now()
	if !b.loaded {
		if b.hotKeys != nil {
			b.hotKeys.sample(b.pendingInputs, batch, started)
		}
		cursor.Load(batch, started)
		b.loaded = true
		if batch.Len() > 0 {
			b.needsFlush, b.needsFinalFlush = true, true
			b.ends.reopen(batch.From)
		}
	}
	left, events := cursor.Remaining(), b.out.Operations()
	b.executing = true
	assigner := b.timers.assigner
	if assigner != nil {
		assigner.beginBatch(batch)
	}
	switch {
	case b.failures != nil:
		b.executeWithCheckpoints(code)
	case len(batch.Times) > 0:
		b.execute(code, true)
	case batch.Plain > 0:
		b.executePlain(code)
	default:
		b.execute(code, false)
	}
	if assigner != nil {
		assigner.endBatch(batch)
	}
	if executed := left - cursor.Remaining(); executed > 0 {
		b.latency.Record((flow.Now() - started) / int64(executed))
	}
	// Go runs the goroutine that was woken last, so the ack would put the spout ahead of the
	// task that got the emits. Only an idle bolt gives way: a busy one would lose its turn each time.
	if b.wasIdle && left == 1 && batch.Plain == 0 && b.out.SentSince(events) {
		runtime.Gosched()
	}
	cursor.Finish()
	b.executing, b.wasIdle = false, false
	if cursor.Remaining() == 0 {
		b.ends.observe(batch)
		if b.component.SendsWatermarks() {
			b.timers.merger.observe(batch)
		}
		if b.barriers != nil {
			err = b.barriers.observe(batch)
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
			b.failCurrent(err)
		}
		if b.notifier.Interrupted() {
			return
		}
	}
}

func (b *bolt) executeWithCheckpoints(code topology.Bolt) {
	for in, ok := b.cursor.NextTimed(); ok; in, ok = b.cursor.NextTimed() {
		b.failures.execute(code, in)
		if b.notifier.Interrupted() {
			return
		}
	}
}

// executePlain is a loop of its own so that its cursor is inlined.
func (b *bolt) executePlain(code topology.Bolt) {
	cursor, notifier := b.cursor, b.notifier
	for in, ok := cursor.NextPlain(); ok; in, ok = cursor.NextPlain() {
		if err := code.Execute(topology.Tuple(in), (*topology.Collector)(cursor)); err != nil {
			b.failCurrent(err)
		}
		if notifier.Interrupted() {
			return
		}
	}
}

func (b *bolt) failCurrent(err error) {
	b.cursor.Fail(err)
	b.errors.report(err)
}

// flushAtEnd gets out of the bolt what waits for more input.
func (b *bolt) flushAtEnd(instance any) error {
	if !b.needsFinalFlush {
		return nil
	}
	if err := b.store.FireAllTimers(state.EventTime); err != nil {
		return fmt.Errorf("in a timer or a window: %w", err)
	}
	b.needsFlush, b.store.InputEnded = true, true
	defer func() { b.store.InputEnded = false }()
	if err := b.flushIfNeeded(instance); err != nil {
		return err
	}
	b.needsFinalFlush = false
	return nil
}

func (b *bolt) flushIfNeeded(instance any) error {
	if flusher, ok := instance.(topology.Flusher); ok && b.needsFlush {
		if err := flusher.Flush((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Flush: %w", err)
		}
	}
	b.needsFlush = false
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
		b.notifier.Interrupt()
	})
	return func() {
		stopTicks()
		b.tickDue.Store(false)
	}
}

func (b *bolt) handleCrash(cause error) {
	if b.attempt != nil {
		if b.executing {
			b.suspects().recordRollback(b.cursor.Current(), cause)
		}
		return
	}
	if acked := b.pendingInputs.Acked(); acked > b.ackedAtCrash {
		b.ackedAtCrash, b.progressAt = acked, flow.Now()
	}
	b.crashedByPoison = (b.executing || b.blamed.Load()) && b.progressAt != 0 && flow.Now()-b.progressAt < suspectMemory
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
		b.suspects().recordRollback(t, why)
	} else {
		b.blamed.Store(true)
		b.gate.SendFailReason(t, why)
	}
}

func (b *bolt) enterAttempt() {
	b.async.SetAttempt(b.attempt.ID)
	b.pendingInputs.SetListUntracked(true)
	b.deadLetters.enterAttempt(b.attempt)
	b.ends = newSenderEnds(b.env.Net, b.component)
}

func (b *bolt) leaveAttempt() {
	if b.executing {
		b.executing = false
		b.cursor.Fail(nil)
	}
	b.out.FailKept(nil)
	b.out.Flush()
	b.barriers, b.failures = nil, nil
	for _, batch := range slices.Concat(b.heldBatches, b.backlog[b.next:], b.cycle.waiting) {
		b.inbox.Done(batch)
	}
	b.backlog, b.next, b.heldBatches, b.cycle.waiting, b.loaded = nil, 0, nil, nil, false
}

// handleTimeoutTick restarts the time-outs of the tuples that wait for the task, unless it is stuck in
// user code or is down. Replaying a tuple that is only queued would lengthen the queue.
func (b *bolt) handleTimeoutTick() {
	executed := b.pendingInputs.Executed()
	waits := b.times.parked.Running() && !b.times.down.Running()
	if b.gate.TakeLiveness() || executed != b.executedAtTick || waits {
		b.gate.SendAcks(b.inbox.TimeoutResets(b.env.Net.Graph))
		b.stuckTicks = 0
	} else if b.inbox.Queued() > 0 && !b.times.down.Running() {
		b.reportStuck()
	}
	if executed != b.executedAtTick && b.env.Checkpointed() {
		b.env.Checkpoints.ReportProgress(b.lastBarrier.Load())
	}
	if b.env.Checkpointed() {
		b.gate.SendAcks(b.pendingInputs.RetryTimeoutResets())
	}
	b.executedAtTick = executed
	if !b.env.exactlyOnce() && b.pendingInputs.HasListed() {
		b.expiryDue.Store(true)
		b.notifier.Wake()
	}
}

// reportStuck reports a call of user code that has lasted for a message time-out, and again after each ten more.
func (b *bolt) reportStuck() {
	b.stuckTicks++
	if b.stuckTicks%(10*flow.TicksPerTimeout) == flow.TicksPerTimeout {
		secs := int64(conf.TopologyMessageTimeoutSecs.Get(b.conf)) * b.stuckTicks / flow.TicksPerTimeout
		b.errors.report(fmt.Errorf("the task has taken no tuple for %d s, since a call of its code has not returned; gale profile %s stacks shows where", secs, conf.TopologyName.Get(b.conf)))
	}
}

func (b *bolt) addStats(s *gale.TaskStats) {
	addOutputStats(s, b.async.Stats())
	latency, hasChild := &b.latency, b.ChildPid() != 0
	if hasChild {
		latency = b.reportedLoad.ChildLatency.Load()
	}
	setInputStats(s, b.pendingInputs.Stats(hasChild))
	s.Latency, s.Queued = thriftHistogram(latency.Snapshot()), b.inbox.Queued()
	if b.hotKeys != nil {
		s.HotKeys, s.RecentInputs = b.hotKeys.top(), new(b.hotKeys.recentInputs(b.inbox.Arrived(), flow.Now()))
	}
}
