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
func (l *PendingInputs) SetListUntracked(all bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listsAll = all
}

// HasListed reports whether there is a tuple that Expire may have to release. Any goroutine may call it.
func (l *PendingInputs) HasListed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.oldest != nil
}

// KeyOf returns what leads a tuple in flight to its task, at any parallelism.
func (l *PendingInputs) KeyOf(t InFlightTuple) state.Key {
	src := l.source(t.Stream.Index)
	if src.split {
		return state.TaskKey(l.index)
	}
	return Tuple{rec: &record{values: t.Values, source: src, ledger: l}}.Key()
}

// Checkpoint returns the kept tuples that a checkpoint takes over. The spouts of the trees that stay open
// learn of that, and with holdsTime keep their watermarks behind them. Call it within Shared.Exclusively.
func (l *PendingInputs) Checkpoint(custodyOf func(Tuple) CheckpointAction, holdsTime bool) (saved []InFlightTuple, verdicts []BatchEntry) {
	deferred := BatchEntry{Stream: uint32(KeptPastBarrier)}
	if holdsTime {
		deferred.EdgeID = 1
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var kept []*record
	for rec := l.oldest; rec != nil; rec = rec.kept.newer {
		kept = append(kept, rec)
	}
	slices.SortStableFunc(kept, func(a, b *record) int { return cmp.Compare(a.kept.history.Arrival, b.kept.history.Arrival) })
	for _, rec := range kept {
		t := Tuple{rec: rec}
		rec.kept.anchoredLately = false
		custody := custodyOf(t)
		if custody != SaveAndAck {
			for _, root := range t.Roots() {
				deferred.Root = root
				verdicts = append(verdicts, deferred)
			}
		}
		if custody == LeaveToSpout {
			continue
		}
		suspect := rec.kept.suspect || rec.kept.parked || rec.kept.history.Failures > 0
		if rec.root != 0 && rec.kept.origins == nil {
			rec.kept.origins = t.Roots()
			if suspect {
				verdicts = t.appendLocates(verdicts, LocateRecord)
			}
		}
		inFlight := InFlightTuple{Stream: rec.source.stream, From: rec.from, Time: rec.time, Values: t.Values(), Failures: rec.kept.history.Failures}
		if suspect {
			inFlight.OriginalRoots = rec.kept.origins[:min(len(rec.kept.origins), maxLocated)]
		}
		saved = append(saved, inFlight)
		if custody == SaveWithoutAck || rec.root == 0 {
			continue
		}
		verdicts = append(verdicts, BatchEntry{Root: rec.root, EdgeID: rec.edge ^ rec.children})
		for _, more := range rec.more {
			verdicts = append(verdicts, BatchEntry{Root: more.root, EdgeID: more.edge ^ rec.children})
		}
		rec.root, rec.more = 0, nil
	}
	return saved, verdicts
}

// RetryTimeoutResets returns a Renew for the trees of all parked tuples. Any goroutine may call it.
func (l *PendingInputs) RetryTimeoutResets() (renewals []BatchEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rec := l.oldest; rec != nil; rec = rec.kept.newer {
		if !rec.kept.parked || rec.root == 0 {
			continue
		}
		renewals = append(renewals, BatchEntry{Root: rec.root, Stream: uint32(ResetTimeout)})
		for _, more := range rec.more {
			renewals = append(renewals, BatchEntry{Root: more.root, Stream: uint32(ResetTimeout)})
		}
	}
	return renewals
}

// AnchoredSinceBarrier reports whether a kept tuple has got a child since the last checkpoint. Its ack is likely to follow.
func (l *PendingInputs) AnchoredSinceBarrier() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rec := l.oldest; rec != nil; rec = rec.kept.newer {
		if rec.kept.anchoredLately {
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
func (l *PendingInputs) Restore(t InFlightTuple) Tuple {
	rec := &record{values: t.Values, width: len(t.Values), source: l.source(t.Stream.Index), from: t.From, time: t.Time, ledger: l, kept: &keeping{origins: t.OriginalRoots}}
	l.add(rec, nil)
	l.park(rec)
	return Tuple{rec: rec}
}

func (l *PendingInputs) park(t *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.kept.parked = true
	t.source.parked++
}

// ReplaceForRetry takes a kept tuple that has failed from the bolt, and returns the copy that stands for it.
func (l *PendingInputs) ReplaceForRetry(t Tuple) Tuple {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.replace(t.rec)
}

// replace needs mu.
func (l *PendingInputs) replace(old *record) Tuple {
	rec, was := *old, old.kept
	rec.kept = &keeping{parked: true, life: l.life, era: was.era, origins: was.origins, history: was.history}
	if was.released {
		rec.kept.era = l.era
	}
	l.byEra[rec.kept.era]++
	l.list(&rec)
	l.release(old)
	was.replaced = true
	old.source.keptAndFailed++
	old.source.parked++
	return Tuple{rec: &rec}
}

// A bolt may forget a tuple, and nothing must wait for that one for ever.
const (
	trackedPatience = 2 * TicksPerTimeout
	// An untracked tuple has no time-out, so it gets much longer, unless there are too many.
	untrackedPatience = 20 * TicksPerTimeout
	maxKept           = 1 << 20
	// maxNeverSettled applies instead to a bolt that has settled no tuple at all.
	maxNeverSettled = 1 << 16
)

// Expire releases the tuples that the bolt seems to have forgotten, and says how many of those were
// untracked. It returns, parked, those that a checkpoint has taken over and that have now timed out.
func (l *PendingInputs) Expire() (timedOut []Tuple, untracked int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, limit := l.clock.Now(), maxKept
	if !l.hasSettled {
		limit = maxNeverSettled
	}
	var next *record
	for rec := l.oldest; rec != nil; rec = next {
		next = rec.kept.newer
		age, crowded := now-rec.kept.tick, l.byEra[0]+l.byEra[1] > limit
		switch {
		case age <= TicksPerTimeout && !crowded:
			return timedOut, untracked
		case rec.kept.parked:
		case rec.kept.origins != nil:
			if age > TicksPerTimeout {
				timedOut = append(timedOut, l.replace(rec))
			}
		case rec.root != 0:
			if age > trackedPatience {
				l.release(rec)
			}
		case age > untrackedPatience || crowded && age > 1:
			l.release(rec)
			untracked++
		}
	}
	return timedOut, untracked
}

// RetryHistory returns that of a parked tuple.
func (t Tuple) RetryHistory() RetryHistory { return t.rec.kept.history }

func (t Tuple) withLedger(f func(*keeping)) {
	t.rec.ledger.mu.Lock()
	defer t.rec.ledger.mu.Unlock()
	f(t.rec.kept)
}

// SetRetryHistory replaces the history of a parked tuple.
func (t Tuple) SetRetryHistory(h RetryHistory) { t.withLedger(func(k *keeping) { k.history = h }) }

// Anchored reports whether a kept tuple has children.
func (t Tuple) Anchored() (anchored bool) {
	t.withLedger(func(k *keeping) { anchored = k.anchored })
	return anchored
}

// MarkSuspect says that a kept tuple may become a dead letter, so its source position must outlast its trees.
func (t Tuple) MarkSuspect() { t.withLedger(func(k *keeping) { k.suspect = true }) }

// TryForget reports whether a kept tuple can be dropped without an ack or a fail. If so, nothing waits for it any more.
func (t Tuple) TryForget() (forgotten bool) {
	t.withLedger(func(k *keeping) {
		forgotten = !k.listed
		if forgotten {
			t.rec.ledger.release(t.rec)
		}
	})
	return forgotten
}
