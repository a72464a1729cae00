package task

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
)

// bolt is the state of a bolt task. It outlives the instances, so after a crash without checkpoints the next instance
// goes on within the same batch.
type bolt struct {
	*Task
	pendingInputs *flow.PendingInputs
	async         *flow.AsyncCollector
	cursor        *flow.Cursor
	latency       flow.Histogram
	ends          *senderEnds
	// hotKeys is nil unless the bolt has several tasks and a grouping by key.
	hotKeys *HotKeys

	backlog []*flow.Batch
	next    int // in backlog
	// heldBatches wait behind a barrier that is being aligned.
	heldBatches []*flow.Batch
	callbacks   callbackFailures
	// cycle holds new input back, if tuples also come round a cycle.
	cycle cycleAdmission
	// executedAtTick and stuckTicks belong to the goroutine of the TimeoutClock.
	executedAtTick, stuckTicks int64
	// loaded says that the cursor is in backlog[next], and executing that the cursor's tuple is not finished.
	loaded, executing bool
	// needsFlush says that Flush was not called since the last input. needsFinalFlush says that flushAtEnd was not
	// called since the last input, or ever.
	needsFlush, needsFinalFlush bool
	tickDue, expiryDue          atomic.Bool
	// lastBarrier is the last barrier that the task has sent on.
	lastBarrier atomic.Int64
	// blamed says that the instance has named the tuple that is making it crash.
	blamed atomic.Bool
	// A bolt that acks tuples between its crashes is making progress, which points to a poison tuple and not to a
	// broken bolt. progressAt is the time of the last crash that followed such progress, and ackedAtCrash is the
	// bolt's count of acks at that crash.
	ackedAtCrash, progressAt int64
	// wasIdle says that the task has processed no batch since it was parked.
	wasIdle bool
	// executesAhead says that the bolt is a taskinfo.BatchExecutor, whose child keeps no tuples.
	executesAhead atomic.Bool
	// skipsWarmUp says that the bolt does not get all of its tuples. See withoutWarmUp.
	skipsWarmUp bool

	// These belong to the current instance. All but timers are nil without checkpoints.
	timers   *timerService
	uploader *stateUploader
	barriers *barrierAligner
	failures *failureHandler
}

func newBolt(t *Task) *bolt {
	b := &bolt{
		Task:            t,
		pendingInputs:   flow.NewPendingInputs(t.env.Net.Graph, t.component, t.id, &t.env.TimeoutClock),
		ends:            newSenderEnds(t.env.Net, t.component),
		needsFinalFlush: true,
	}
	b.cycle.bolt, b.callbacks.bolt = t.component, b
	t.out = flow.NewBoltOutbox(t.gate, b.pendingInputs)
	b.async, b.cursor = flow.NewAsyncCollector(t.out), (*flow.Cursor)(t.out)
	if t.component.Count() > 1 && b.pendingInputs.Keyed() {
		b.hotKeys = &HotKeys{sampledAt: flow.Now()}
	}
	return b
}

// runLoop is the bolt's main loop. Each round handles the events that are due, and then processes a batch or parks.
func (b *bolt) runLoop(instanceCtx context.Context, instance any) (err error) {
	crash := b.crash
	b.async.Attach(instanceCtx, func(recovered any) { crash(flow.PanicError(recovered)) })
	if b.attempt != nil {
		if err := b.startCheckpoints(instanceCtx, instance); err != nil {
			return err
		}
		defer b.barriers.alarm.stop()
		defer b.failures.alarm.stop()
	} else if b.store.IsUsed() {
		// A worker that was killed may have left files, and no restore will look at them.
		if err := b.store.Adopt(nil); err != nil {
			return err
		}
	}
	b.timers = newTimerService(b)
	defer b.timers.stop()
	code := b.withoutWarmUp(instance.(topology.Bolt))
	if _, ok := instance.(topology.Ticker); ok {
		defer b.startTicks()()
	}
	batchExecutor, _ := instance.(taskinfo.BatchExecutor)
	b.executesAhead.Store(batchExecutor != nil)
	for {
		b.notifier.ClearInterrupt()
		if err := context.Cause(instanceCtx); err != nil || b.attempt != nil && b.attempt.Context.Err() != nil {
			return err
		}
		// No event may come between a tuple's effect on state and its emits.
		if batchExecutor != nil && batchExecutor.IsAhead() {
			if err := b.processBatch(code); err != nil {
				return err
			}
			continue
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

// handleEvents does what is due between batches: retries, timers, watermarks, ticks and barriers.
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

// idle parks a bolt that has nothing to process. If all of its senders have ended or stopped, it first passes that
// on.
func (b *bolt) idle(instance any) error {
	phase := b.env.Phase()
	isolated, ended := phase >= Isolated, b.inputEnded()
	sendersDone := ended || b.failures == nil && b.ends.endedOrStopped(isolated)
	// The stop of another worker is no reason to emit incomplete results.
	if ended || sendersDone && phase > Running {
		if err := b.flushAtEnd(instance); err != nil {
			return err
		}
	}
	// EndOfStream closes the windows downstream, so it waits for kept tuples wherever barriers or watermarks do.
	// Elsewhere a bolt may forget a tuple, and leave it to its time-out.
	if ordered := b.barriers != nil || b.timers.emitter != nil; sendersDone && !isolated && ordered && b.pendingInputs.WatchPending(b.notifier) {
		sendersDone = false
	}
	if sendersDone && ended {
		b.passEnd(flow.EndOfStream)
	} else if sendersDone {
		b.passEnd(flow.Stop)
	}
	b.timers.setAlarm()
	b.park(sendersDone)
	b.wasIdle = true
	return nil
}

// passEnd sends EndOfStream or Stop on.
func (b *bolt) passEnd(kind flow.ControlKind) {
	b.sendEnd(kind, b.async.WatchEmits(), b.timers.reached())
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

func (b *bolt) addStats(s *gale.TaskStats) {
	addOutputStats(s, b.async.Stats())
	latency, hasChild := &b.latency, b.ChildPid() != 0
	if hasChild {
		latency = b.reportedLoad.ChildLatency.Load()
	}
	setInputStats(s, b.pendingInputs.Stats(hasChild && !b.executesAhead.Load()))
	s.Latency, s.Queued = thriftHistogram(latency.Snapshot()), b.inbox.Queued()
	if b.hotKeys != nil {
		s.HotKeys = b.hotKeys.Top()
		s.RecentInputs = new(b.hotKeys.RecentInputs(b.inbox.Arrived(), flow.Now()))
	}
}
