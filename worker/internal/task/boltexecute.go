package task

import (
	"runtime"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/topology"
)

// processBatch executes the tuples of the current batch, until the batch ends or the task is interrupted. The batch's
// control event takes effect after its last tuple.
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
		if batch.Len() > 0 {
			b.store.Prefetch(batch.Len(), func(keys *state.KeyBatch) { b.pendingInputs.CollectKeys(keys, batch) })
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
	// Go next runs the goroutine that was woken last, so the ack would put the spout ahead of the task that got the
	// emits. Only a bolt that was idle yields: a busy one would lose its turn each time.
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
	cursor, notifier, f := b.cursor, b.notifier, b.failures
	for {
		// This is NextTimed and failureHandler.execute, in parts that are inlined.
		in, ok := cursor.NextPlain()
		if !ok {
			in, ok = cursor.Next()
		}
		if !ok {
			return
		}
		cursor.TakeTime()
		if before := f.effects(); f.mayWithhold() {
			f.execute(code, in)
		} else if err := code.Execute(topology.Tuple(in), (*topology.Collector)(cursor)); err != nil {
			f.executeFailed(in, err, before)
		}
		if notifier.Interrupted() {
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
	b.errors.Report(err)
}
