package task

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
)

// watermarkAssigner computes the watermark of a bolt that sets event time, where its spouts cannot do that. It treats
// each sender as a partition, so that a quick one does not make the tuples of the others late.
type watermarkAssigner struct {
	*bolt
	delay, idleAfter time.Duration
	senders          map[int]*senderProgress
	// While a batch is executed, the outbox tracks the progress of the batch's sender. outside then keeps the
	// outbox's own progress, which is that of the emits that no input has caused.
	outside eventtime.Progress
	// inputs has the watermarks of the bolt's inputs, and inputLatest follows their tuples' own times.
	inputs      *watermarkMerger
	inputLatest eventtime.Progress
	// last is computed again when pace says so.
	last watermark
	pace watermarkPace
	// A tuple that fails comes again behind later ones, with a time that is not known beforehand. So with
	// checkpoints, the watermark at each barrier waits in atBarriers until every tuple from before that barrier has
	// been processed.
	atBarriers []barrierWatermark
	released   watermark
}

type barrierWatermark struct {
	checkpoint int64
	watermark
}

type senderProgress struct {
	eventtime.Progress
	activeAt int64
}

func newWatermarkAssigner(b *bolt, inputs *watermarkMerger) *watermarkAssigner {
	a := &watermarkAssigner{
		bolt: b, delay: delayOf(b.component), idleAfter: conf.EventTimeIdleMillis.Duration(b.conf),
		senders: map[int]*senderProgress{}, inputs: inputs, inputLatest: eventtime.Progress{MaxAhead: b.maxAhead()},
	}
	for _, source := range b.component.Sources {
		for _, task := range source.Tasks() {
			a.senders[task] = &senderProgress{eventtime.Progress{MaxAhead: b.maxAhead()}, a.now()}
		}
	}
	return a
}

// now returns a time that stands still while the bolt is backpressured, since its senders cannot send then either.
func (a *watermarkAssigner) now() int64 { return flow.Now() - a.out.BlockedNanos() }

// beginBatch and endBatch enclose the execution of a batch.
func (a *watermarkAssigner) beginBatch(batch *flow.Batch) {
	if s := a.senders[batch.From]; s != nil {
		a.outside = a.out.SwapProgress(s.Progress)
	}
}

func (a *watermarkAssigner) endBatch(batch *flow.Batch) {
	s := a.senders[batch.From]
	if s == nil {
		return
	}
	s.Progress = a.out.SwapProgress(a.outside)
	if batch.Len() == 0 || s.MaxTime() == 0 {
		return
	}
	// After a pause of all input, each sender gets its whole idle time again.
	s.activeAt = a.now()
	if a.last.idle {
		a.resetIdleness()
	}
	if len(batch.Times) > 0 && a.cursor.Remaining() == 0 {
		a.inputLatest.Observe(batch.Times[len(batch.Times)-1])
	}
}

func (a *watermarkAssigner) resetIdleness() {
	a.last.idle = false
	for _, s := range a.senders {
		s.activeAt = a.now()
	}
}

// waitsForReplays is false in an exactly-once topology, where a failure rolls the assigner back too.
func (a *watermarkAssigner) waitsForReplays() bool {
	return a.attempt != nil && !a.env.exactlyOnce() && !a.component.ReportsTimes
}

// recordBarrier is called when the bolt passes a barrier on.
func (a *watermarkAssigner) recordBarrier(checkpoint int64) {
	const mostBarriers = 4096
	if a.waitsForReplays() && len(a.atBarriers) < mostBarriers {
		a.atBarriers = append(a.atBarriers, barrierWatermark{checkpoint, a.compute()})
	}
}

// update returns the watermark that the bolt may send now.
func (a *watermarkAssigner) update() watermark {
	if now := flow.Now(); a.pace.isDue(a.Task, now) {
		a.last = a.compute()
		a.pace.restart(a.Task, now, int64(len(a.senders)))
	}
	if !a.waitsForReplays() {
		return a.last
	}
	for len(a.atBarriers) > 0 && a.atBarriers[0].checkpoint <= a.attempt.Processed() {
		a.released, a.atBarriers = a.atBarriers[0].watermark, a.atBarriers[1:]
	}
	return watermark{a.released.at, a.released.idle && a.last.idle}
}

func (a *watermarkAssigner) compute() watermark {
	if !a.env.Active.Load() {
		a.resetIdleness()
	}
	now, earliest, latest, idle := a.now(), instant.Last, a.out.MaxEventTime(), true
	for task, s := range a.senders {
		latest = max(latest, s.MaxTime())
		input := a.inputs.senders[task]
		silent := a.idleAfter > 0 && time.Duration(now-s.activeAt) >= a.idleAfter
		if !silent && a.ends.kinds[task] != flow.EndOfStream && (input == nil || !input.idle || input.at != 0) {
			earliest, idle = min(earliest, s.MaxTime()), false
		}
	}
	delay := a.delay
	// Inputs that run ahead of their own watermark are that far out of order, whatever their times stand for.
	if in, ahead := a.inputs.merged, a.inputLatest.MaxTime(); !in.idle && ahead > in.at && a.hasTimedInput() {
		if in.at == 0 {
			return watermark{}
		}
		delay = max(delay, time.Duration(ahead-in.at))
	}
	return watermark{eventtime.Watermark(min(earliest, latest), delay), idle}
}

func (a *watermarkAssigner) hasTimedInput() bool {
	return slices.ContainsFunc(a.component.Sources, func(source *flow.Component) bool { return source.HasWatermarks })
}
