package task

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/worker/internal/checkpointing"
)

func (t *Task) newSnapshot() checkpoint.TaskSnapshot {
	snapshot := checkpoint.TaskSnapshot{Component: t.component.ID, Index: t.id - t.component.First, Tasks: t.component.Count(), Hash: t.env.Net.FieldsHash}
	if t.store != nil && t.store.IsUsed() {
		snapshot.Hash = t.env.Net.SchemeOf(t.component)
	}
	return snapshot
}

// saveSnapshot calls write on a goroutine of its own, while the task runs on. It then reports the snapshot, or fails
// the attempt.
func (t *Task) saveSnapshot(instanceCtx context.Context, attempt *checkpointing.Attempt, id int64, snapshot checkpoint.TaskSnapshot, write func(*checkpoint.TaskSnapshot, state.ChunkWriter) error) {
	t.saving.Go(func() {
		err := catchPanic(func() error { return write(&snapshot, t.chunkWriter(instanceCtx, attempt, id, &snapshot)) })
		if err == nil {
			attempt.ReportSnapshot(id, snapshot)
		} else if instanceCtx.Err() == nil && attempt.Context.Err() == nil {
			err = fmt.Errorf("cannot save checkpoint %d: %w", id, err)
			t.errors.Report(err)
			attempt.Fail(err)
		}
	})
}

// chunkWriter returns a writer that stores chunks in the attempt's log, and lists them in snapshot.
func (t *Task) chunkWriter(instanceCtx context.Context, attempt *checkpointing.Attempt, id int64, snapshot *checkpoint.TaskSnapshot) state.ChunkWriter {
	return func(table string, records []byte, keys int) error {
		if err := cmp.Or(context.Cause(instanceCtx), attempt.Context.Err()); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(attempt.Context)
		defer cancel()
		defer context.AfterFunc(instanceCtx, cancel)()
		chunk, err := attempt.Log.WriteChunk(ctx, id, t.id, len(snapshot.Chunks), table, records, keys)
		snapshot.Chunks = append(snapshot.Chunks, chunk)
		return err
	}
}

// checkInline returns an error for a value that is too large to be stored in the manifest.
func checkInline(what string, size int) error {
	if size > checkpoint.MaxInlineBytes {
		return fmt.Errorf("%s of %d bytes would pass the limit of %d; return a reference to the data", what, size, checkpoint.MaxInlineBytes)
	}
	return nil
}
