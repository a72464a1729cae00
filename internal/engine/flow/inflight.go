package flow

import (
	"cmp"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
)

// InFlightTuple is a tuple that a bolt had been sent and had not worked off, as a checkpoint holds it.
type InFlightTuple struct {
	Stream *Stream
	From   int
	Time   instant.T
	Values []value.Value
	// Failures counts its attempts so far. Origins are the trees whose source positions a dead letter would name.
	Failures      int
	OriginalRoots []RootID
}

// CheckpointAction says who makes a kept tuple again after a restore.
type CheckpointAction uint8

const (
	// LeaveToSpout leaves it to its spout.
	LeaveToSpout CheckpointAction = iota
	// SaveAndAck puts it into the checkpoint, and acks its trees.
	SaveAndAck
	// SaveWithoutAck puts it there too, but its tree stays open, so that its connector can still divert the record.
	SaveWithoutAck
)

// RetryHistory is what the runtime remembers of a tuple's failures.
type RetryHistory struct {
	Failures int
	// FirstFailedAt is by Now. AckedBefore is what Ledger.Acked was then.
	FirstFailedAt, AckedBefore int64
	// Checkpoint is the first whose barrier has followed the tuple, or 0 if it comes from one.
	Checkpoint int64
	// Arrival orders the parked tuples of a task.
	Arrival int64
}

// SetListUntracked says whether untracked tuples are listed too, as checkpoints need.
func (p *PendingInputs) SetListUntracked(all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listsUntracked = all
}

// HasListed reports whether there is a tuple that Expire may have to release. Any goroutine may call it.
func (p *PendingInputs) HasListed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.oldest != nil
}

// KeyOf returns what leads a tuple in flight to its task, at any parallelism.
func (p *PendingInputs) KeyOf(t InFlightTuple) state.Key {
	src := p.streamByIndex(t.Stream.Index)
	if src.partialKey {
		return state.TaskKey(p.index)
	}
	return Tuple{rec: &record{values: t.Values, source: src, inputs: p}}.Key()
}

// Checkpoint returns the kept tuples that a checkpoint takes over. The spouts of the trees that stay open
// learn of that, and with holdsTime keep their watermarks behind them. Call it within Shared.Exclusively.
func (p *PendingInputs) Checkpoint(actionFor func(Tuple) CheckpointAction, holdsTime bool) (saved []InFlightTuple, acks []BatchEntry) {
	deferred := BatchEntry{Stream: uint32(KeptPastBarrier)}
	if holdsTime {
		deferred.EdgeID = 1
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var kept []*record
	for rec := p.oldest; rec != nil; rec = rec.kept.newer {
		kept = append(kept, rec)
	}
	slices.SortStableFunc(kept, func(a, b *record) int { return cmp.Compare(a.kept.history.Arrival, b.kept.history.Arrival) })
	for _, rec := range kept {
		t := Tuple{rec: rec}
		rec.kept.anchoredSinceBarrier = false
		action := actionFor(t)
		if action != SaveAndAck {
			for _, root := range t.Roots() {
				deferred.Root = root
				acks = append(acks, deferred)
			}
		}
		if action == LeaveToSpout {
			continue
		}
		suspect := rec.kept.suspect || rec.kept.awaitsRetry || rec.kept.history.Failures > 0
		if rec.root != 0 && rec.kept.originalRoots == nil {
			rec.kept.originalRoots = t.Roots()
			if suspect {
				acks = t.appendLocates(acks, LocateRecord)
			}
		}
		inFlight := InFlightTuple{Stream: rec.source.stream, From: rec.from, Time: rec.time, Values: t.Values(), Failures: rec.kept.history.Failures}
		if suspect {
			inFlight.OriginalRoots = rec.kept.originalRoots[:min(len(rec.kept.originalRoots), maxLocated)]
		}
		saved = append(saved, inFlight)
		if action == SaveWithoutAck || rec.root == 0 {
			continue
		}
		acks = append(acks, BatchEntry{Root: rec.root, EdgeID: rec.edge ^ rec.children})
		for _, extra := range rec.extraTrees {
			acks = append(acks, BatchEntry{Root: extra.root, EdgeID: extra.edge ^ rec.children})
		}
		rec.root, rec.extraTrees = 0, nil
	}
	return saved, acks
}

// RetryTimeoutResets returns a Renew for the trees of all parked tuples. Any goroutine may call it.
func (p *PendingInputs) RetryTimeoutResets() (renewals []BatchEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for rec := p.oldest; rec != nil; rec = rec.kept.newer {
		if !rec.kept.awaitsRetry || rec.root == 0 {
			continue
		}
		renewals = append(renewals, BatchEntry{Root: rec.root, Stream: uint32(ResetTimeout)})
		for _, extra := range rec.extraTrees {
			renewals = append(renewals, BatchEntry{Root: extra.root, Stream: uint32(ResetTimeout)})
		}
	}
	return renewals
}

// AnchoredSinceBarrier reports whether a kept tuple has got a child since the last checkpoint. Its ack is likely to follow.
func (p *PendingInputs) AnchoredSinceBarrier() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for rec := p.oldest; rec != nil; rec = rec.kept.newer {
		if rec.kept.anchoredSinceBarrier {
			return true
		}
	}
	return false
}

// AppendTuples appends the tuples of a batch.
func (g *Graph) AppendTuples(tuples []InFlightTuple, b *Batch) []InFlightTuple {
	for i, offset := 0, 0; i < b.Len(); i++ {
		e := BatchEntry{Stream: b.Stream}
		if b.Plain == 0 {
			e = b.Entries[i]
		}
		t := InFlightTuple{Stream: g.Streams[e.Stream], From: b.From}
		t.Values = slices.Clone(b.Values[offset:][:len(t.Stream.Fields)])
		if len(b.Times) > 0 {
			t.Time = b.Times[i]
		}
		tuples, offset = append(tuples, t), offset+g.ValueCount(&e)
	}
	return tuples
}

// Restore returns a tuple of a checkpoint, parked.
func (p *PendingInputs) Restore(t InFlightTuple) Tuple {
	rec := &record{values: t.Values, width: len(t.Values), source: p.streamByIndex(t.Stream.Index), from: t.From, time: t.Time, inputs: p, kept: &keptState{originalRoots: t.OriginalRoots}}
	p.add(rec, nil)
	p.markForRetry(rec)
	return Tuple{rec: rec}
}

func (p *PendingInputs) markForRetry(t *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.kept.awaitsRetry = true
	t.source.awaitingRetry++
}

// ReplaceForRetry takes a kept tuple that has failed from the bolt, and returns the copy that stands for it.
func (p *PendingInputs) ReplaceForRetry(t Tuple) Tuple {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.replace(t.rec)
}

// replace needs mu.
func (p *PendingInputs) replace(old *record) Tuple {
	rec, was := *old, old.kept
	rec.kept = &keptState{awaitsRetry: true, instance: p.instance, hold: was.hold, originalRoots: was.originalRoots, history: was.history}
	if was.released {
		rec.kept.hold = p.hold
	}
	p.holdCounts[rec.kept.hold]++
	p.list(&rec)
	p.release(old)
	was.replaced = true
	old.source.keptAndFailed++
	old.source.awaitingRetry++
	return Tuple{rec: &rec}
}

// A bolt may forget a tuple, and nothing must wait for that one for ever.
const (
	trackedReleaseTicks = 2 * TicksPerTimeout
	// An untracked tuple has no time-out, so it gets much longer, unless there are too many.
	untrackedReleaseTicks = 20 * TicksPerTimeout
	maxKept               = 1 << 20
	// maxKeptIfNoneFinished applies instead to a bolt that has settled no tuple at all.
	maxKeptIfNoneFinished = 1 << 16
)

// Expire releases the tuples that the bolt seems to have forgotten, and says how many of those were
// untracked. It returns, parked, those that a checkpoint has taken over and that have now timed out.
func (p *PendingInputs) Expire() (timedOut []Tuple, untracked int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, limit := p.clock.Now(), maxKept
	if !p.hasFinished {
		limit = maxKeptIfNoneFinished
	}
	var next *record
	for rec := p.oldest; rec != nil; rec = next {
		next = rec.kept.newer
		age, crowded := now-rec.kept.tick, p.holdCounts[0]+p.holdCounts[1] > limit
		switch {
		case age <= TicksPerTimeout && !crowded:
			return timedOut, untracked
		case rec.kept.awaitsRetry:
		case rec.kept.originalRoots != nil:
			if age > TicksPerTimeout {
				timedOut = append(timedOut, p.replace(rec))
			}
		case rec.root != 0:
			if age > trackedReleaseTicks {
				p.release(rec)
			}
		case age > untrackedReleaseTicks || crowded && age > 1:
			p.release(rec)
			untracked++
		}
	}
	return timedOut, untracked
}

// RetryHistory returns that of a parked tuple.
func (t Tuple) RetryHistory() RetryHistory { return t.rec.kept.history }

func (t Tuple) withLock(f func(*keptState)) {
	t.rec.inputs.mu.Lock()
	defer t.rec.inputs.mu.Unlock()
	f(t.rec.kept)
}

// SetRetryHistory replaces the history of a parked tuple.
func (t Tuple) SetRetryHistory(h RetryHistory) { t.withLock(func(k *keptState) { k.history = h }) }

// Anchored reports whether a kept tuple has children.
func (t Tuple) Anchored() (anchored bool) {
	t.withLock(func(k *keptState) { anchored = k.anchored })
	return anchored
}

// MarkSuspect says that a kept tuple may become a dead letter, so its source position must outlast its trees.
func (t Tuple) MarkSuspect() { t.withLock(func(k *keptState) { k.suspect = true }) }

// TryForget reports whether a kept tuple can be dropped without an ack or a fail. If so, nothing waits for it any more.
func (t Tuple) TryForget() (forgotten bool) {
	t.withLock(func(k *keptState) {
		forgotten = !k.listed
		if forgotten {
			t.rec.inputs.release(t.rec)
		}
	})
	return forgotten
}
