package task

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/worker/internal/checkpointing"
)

const (
	// Past maxStagedBytes of staged letters, the task requests a checkpoint, or waits for the one under way.
	maxStagedBytes = 4 << 20
	// maxRecordBytes leaves room for the field names of the largest tuple.
	maxRecordBytes = flow.MaxTupleBytes + 1<<20
	maxReasonBytes = 4 << 10
	roomPoll       = 20 * time.Millisecond
)

// deadLetterBuffer passes a task's dead letters to the worker's writer. Any goroutine may use it.
//
// Without checkpoints, a letter goes to the writer at once, and its trees stay open until it is durable. With
// checkpoints, a letter first waits for one to complete, as a sink's transaction does, so that a rollback takes it
// back. It is then part of each checkpoint until it is durable, and is written again after a restore.
type deadLetterBuffer struct {
	*Task

	mu          sync.Mutex
	instanceCtx context.Context
	attempt     *checkpointing.Attempt
	// staged letters wait for a barrier, and prepared ones for the completion of checkpoint preparedIn.
	staged, prepared [][]byte
	stagedBytes      int
	preparedIn       int64
	writing          []writingLetter
}

// writingLetter is a letter that the writer has, and has not yet made durable.
type writingLetter struct {
	number int64
	data   []byte
	acks   []flow.BatchEntry
}

// setInstance is called for each new instance, with its context.
func (d *deadLetterBuffer) setInstance(instanceCtx context.Context) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.instanceCtx = instanceCtx
}

// enterAttempt drops the uncommitted letters of the previous attempt. The replay makes them again.
func (d *deadLetterBuffer) enterAttempt(attempt *checkpointing.Attempt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attempt = attempt
	d.staged = nil
	d.prepared = nil
	d.stagedBytes = 0
	d.preparedIn = 0
}

func (d *deadLetterBuffer) newLetter() deadletter.Letter {
	return deadletter.Letter{ID: rand.Text()[:16], Time: time.Now(), Topology: d.env.Info.TopologyID, Component: d.component.ID}
}

func (d *deadLetterBuffer) encode(dead flow.DeadLetter) []byte {
	letter := d.newLetter()
	letter.Kind = string(dead.Kind)
	letter.Reason = fmt.Sprintf("%.*v", maxReasonBytes, dead.Reason)
	letter.EventTime = dead.Time.Time()
	if dead.Record.Size() <= maxRecordBytes {
		letter.Record = valuewire.Append(nil, dead.Record)
	}
	if dead.Position != "" {
		letter.Sources = []deadletter.Source{{Component: d.component.ID, Position: dead.Position}}
	}
	for _, root := range dead.Roots {
		letter.Roots = append(letter.Roots, uint64(root))
	}
	if metric, err := d.metrics.Named(deadletter.Metric); err == nil {
		metric.Add(1)
	}
	return letter.Encode()
}

// addCommitted is add for a letter that arises during a commit, which no rollback takes back.
func (d *deadLetterBuffer) addCommitted(dead flow.DeadLetter) {
	d.awaitRoom()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.write(d.encode(dead), nil)
}

// add takes a dead letter. It waits while the store is behind.
func (d *deadLetterBuffer) add(dead flow.DeadLetter) {
	d.awaitRoom()
	data := d.encode(dead)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.attempt == nil {
		d.write(data, dead.Acks)
		return
	}
	d.staged, d.stagedBytes = append(d.staged, data), d.stagedBytes+len(data)
	if d.stagedBytes > maxStagedBytes {
		d.attempt.RequestCheckpoint()
	}
}

func (d *deadLetterBuffer) awaitRoom() {
	var instanceCtx context.Context
	hasRoom := func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		instanceCtx = d.instanceCtx
		if d.attempt != nil && d.attempt.Context.Err() != nil {
			return true
		}
		// The task may wait only for a checkpoint for which it has saved its snapshot. No other could complete
		// meanwhile.
		awaitsCheckpoint := d.attempt != nil && d.stagedBytes > maxStagedBytes && d.attempt.Complete() < d.preparedIn
		return !awaitsCheckpoint && d.env.DeadLetters.HasRoom()
	}
	if !hasRoom() {
		d.gate.WaitAsBackpressure(func() {
			for backoff.Sleep(instanceCtx, roomPoll) && !hasRoom() {
			}
		})
	}
}

// write hands a letter to the writer. The caller holds mu.
func (d *deadLetterBuffer) write(data []byte, acks []flow.BatchEntry) {
	d.writing = append(d.writing, writingLetter{d.env.DeadLetters.Add(data), data, acks})
}

// storePosition stores the source position of a tree, one of whose tuples has become a dead letter or may become one.
func (d *deadLetterBuffer) storePosition(root flow.RootID, position string) {
	letter := d.newLetter()
	letter.Roots = []uint64{uint64(root)}
	letter.Sources = []deadletter.Source{{Component: d.component.ID, Position: position}}
	d.env.DeadLetters.Add(letter.Encode())
}

// ackStored sends the acks that have waited for the letters up to this number.
func (d *deadLetterBuffer) ackStored(number int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var acks []flow.BatchEntry
	n := 0
	for ; n < len(d.writing) && d.writing[n].number <= number; n++ {
		acks = append(acks, d.writing[n].acks...)
	}
	d.writing = slices.Delete(d.writing, 0, n)
	d.gate.SendAcks(acks)
}

// resetTimeouts keeps the trees of the letters that are being written from timing out.
func (d *deadLetterBuffer) resetTimeouts() {
	d.mu.Lock()
	defer d.mu.Unlock()
	var renewals []flow.BatchEntry
	for _, letter := range d.writing {
		for _, ack := range letter.acks {
			renewals = append(renewals, flow.BatchEntry{Root: ack.Root, Stream: uint32(flow.ResetTimeout)})
		}
	}
	d.gate.SendAcks(renewals)
}

// prepare is called at a barrier. It returns a function that adds all letters that are not durable to the snapshot.
func (d *deadLetterBuffer) prepare() func(state.ChunkWriter) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var letters [][]byte
	for _, letter := range d.writing {
		letters = append(letters, letter.data)
	}
	d.prepared = d.staged
	d.staged = nil
	d.stagedBytes = 0
	letters = append(letters, d.prepared...)
	return func(writeChunk state.ChunkWriter) error {
		return state.WriteRecords(checkpoint.DeadLettersTable, func(yield func(state.Key, []byte) bool) {
			for i := 0; i < len(letters) && yield(state.TaskKey(0), letters[i]); i++ {
			}
		}, writeChunk)
	}
}

// markSaved records that a checkpoint needs nothing more of the task's goroutine.
func (d *deadLetterBuffer) markSaved(checkpoint int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.preparedIn = checkpoint
}

// commit is called when the checkpoint of the last prepare is complete.
func (d *deadLetterBuffer) commit() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, data := range d.prepared {
		d.write(data, nil)
	}
	d.prepared = nil
}

// restore writes the letters of a chunk again, except those that the task is still writing.
func (d *deadLetterBuffer) restore(records []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	writing := map[string]bool{}
	for _, letter := range d.writing {
		writing[string(letter.data)] = true
	}
	return state.EachRecord(records, func(r state.Record) error {
		if !writing[string(r.Value)] {
			d.write(slices.Clone(r.Value), nil)
		}
		return nil
	})
}
