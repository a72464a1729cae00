package flow

import (
	"cmp"
	"iter"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
)

// InFlightTuple is a tuple that a bolt had been sent and had not finished, as a checkpoint saves it.
type InFlightTuple struct {
	Stream *Stream
	From   int
	Time   instant.T
	Values []value.Value
	// Failures counts how often it has failed so far.
	Failures int
	// OriginalRoots are the trees whose source positions its dead letter would name.
	OriginalRoots []RootID
}

// CheckpointAction says what a checkpoint does with a kept tuple, and so where the tuple comes from after a
// restore.
type CheckpointAction uint8

const (
	// LeaveToSpout does not save the tuple. Its spout will replay it.
	LeaveToSpout CheckpointAction = iota
	// SaveAndAck saves the tuple in the checkpoint, and acks its trees.
	SaveAndAck
	// SaveWithoutAck saves the tuple but leaves its tree open, so that its connector can still send the record to
	// the dead stream.
	SaveWithoutAck
)

// SetListUntracked says whether untracked tuples are listed too, as checkpoints need.
func (p *PendingInputs) SetListUntracked(all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listsUntracked = all
}

// KeyOf returns the key under which a checkpoint saves t. It leads to the right task at any parallelism.
func (p *PendingInputs) KeyOf(t InFlightTuple) state.Key {
	src := p.streamByIndex(t.Stream.Index)
	if src.partialKey {
		return state.TaskKey(p.index)
	}
	return Tuple{rec: &record{values: t.Values, source: src, inputs: p}}.Key()
}

// Checkpoint returns the kept tuples that a checkpoint must save, and the acks to send ahead of its barrier. Each
// tree that stays open gets a KeptPastBarrier. With holdsTime, such a tree goes on holding its spout's watermark
// back. Call it within AsyncCollector.Exclusively.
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
		inFlight := InFlightTuple{
			Stream: rec.source.stream, From: rec.from, Time: rec.time,
			Values: t.Values(), Failures: rec.kept.history.Failures,
		}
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

// AnchoredSinceBarrier reports whether a kept tuple has got a child since the last checkpoint. If so, its ack is
// likely to follow soon.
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

// Tuples ranges over the tuples of a batch. Their values are those of the batch, and no copies.
func (g *Graph) Tuples(b *Batch) iter.Seq[InFlightTuple] {
	return func(yield func(InFlightTuple) bool) {
		for i, offset := 0, 0; i < b.Len(); i++ {
			e := BatchEntry{Stream: b.Stream}
			if b.Plain == 0 {
				e = b.Entries[i]
			}
			t := InFlightTuple{Stream: g.Streams[e.Stream], From: b.From}
			t.Values = b.Values[offset:][:len(t.Stream.Fields)]
			if len(b.Times) > 0 {
				t.Time = b.Times[i]
			}
			if !yield(t) {
				return
			}
			offset += g.ValueCount(&e)
		}
	}
}

// AppendTuples appends copies of the tuples of a batch.
func (g *Graph) AppendTuples(tuples []InFlightTuple, b *Batch) []InFlightTuple {
	for t := range g.Tuples(b) {
		t.Values = slices.Clone(t.Values)
		tuples = append(tuples, t)
	}
	return tuples
}

// Restore turns a tuple of a checkpoint into a kept one that awaits a retry.
func (p *PendingInputs) Restore(t InFlightTuple) Tuple {
	rec := &record{
		values: t.Values, width: len(t.Values),
		source: p.streamByIndex(t.Stream.Index), from: t.From, time: t.Time,
		inputs: p, kept: &keptState{originalRoots: t.OriginalRoots},
	}
	p.add(rec, nil)
	p.markForRetry(rec)
	return Tuple{rec: rec}
}
