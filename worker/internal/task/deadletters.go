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
	// Past maxStagedBytes of letters, the task asks for a checkpoint, or waits for the one under way.
	maxStagedBytes = 4 << 20
	// maxRecordBytes leaves room for the field names of the largest tuple.
	maxRecordBytes = flow.MaxTupleBytes + 1<<20
	maxReasonBytes = 4 << 10
	roomPoll       = 20 * time.Millisecond
)

// deadLetterBuffer passes a task's dead letters to the worker's writer. Any goroutine may use it.
//
// Without checkpoints, a letter goes there at once, and its trees stay open until it is durable.
// With them it is first part of a checkpoint, as a sink's transaction is, so a rollback takes it back.
// It is then in each checkpoint until it is durable, and is written again after a restore.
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

type writingLetter struct {
	number int64
	data   []byte
	acks   []flow.BatchEntry
}

// setInstance comes with each instance.
func (d *deadLetterBuffer) setInstance(instanceCtx context.Context) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.instanceCtx = instanceCtx
}

// enterAttempt drops the letters of the run before, which its replay makes again.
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

// addCommitted is add for a letter that comes of a checkpoint's commit, which no rollback takes back.
func (d *deadLetterBuffer) addCommitted(dead flow.DeadLetter) {
	d.awaitRoom()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.write(d.encode(dead), nil)
}

// add waits while the store is behind.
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
		// Only a checkpoint that this task has saved its part of can complete while it waits.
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

// write needs mu.
func (d *deadLetterBuffer) write(data []byte, acks []flow.BatchEntry) {
	d.writing = append(d.writing, writingLetter{d.env.DeadLetters.Add(data), data, acks})
}

// storePosition stores the source position of a tree whose tuple a bolt has made a dead letter of, or may.
func (d *deadLetterBuffer) storePosition(root flow.RootID, position string) {
	note := d.newLetter()
	note.Roots = []uint64{uint64(root)}
	note.Sources = []deadletter.Source{{Component: d.component.ID, Position: position}}
	d.env.DeadLetters.Add(note.Encode())
}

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

// resetTimeouts keeps the trees of the letters that wait from timing out.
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

// prepare comes with a barrier. It returns what writes the letters that are not durable into the checkpoint.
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

// markSaved says that the checkpoint needs nothing more of the task's goroutine.
func (d *deadLetterBuffer) markSaved(checkpoint int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.preparedIn = checkpoint
}

// commit comes when the checkpoint of the last prepare is complete.
func (d *deadLetterBuffer) commit() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, data := range d.prepared {
		d.write(data, nil)
	}
	d.prepared = nil
}

// restore writes the letters of a chunk again, but for those that the task is still writing.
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
