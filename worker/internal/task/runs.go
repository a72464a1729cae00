package task

import (
	"context"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/checkpoint"
)

// followRuns is Run in an exactly-once topology, where the coordinator says when to start again.
func (t *Task) followRuns() {
	for ; t.env.Phase() < Closing; t.bell.Answer() {
		if t.run = t.env.Recovery.Run(); t.run == nil {
			t.parkFor(&t.times.down, false)
			continue
		}
		t.inbox.SetRun(t.run.ID)
		t.role.enterRun()
		t.markedAt = -1
		_ = t.live(t.run.Context) // a crash has ended the run
		// Senders that wait for credit can end their run only once this task has let go of their batches.
		t.inbox.SetRun(0)
		t.role.leaveRun()
	}
}

// awaitGo waits until all tasks have restored.
func (t *Task) awaitGo(life context.Context) error {
	for t.run.Restored(); !t.run.Going() && life.Err() == nil; t.bell.Answer() {
		t.bell.Wait()
	}
	return context.Cause(life)
}

func (t *Task) newPart() checkpoint.Part {
	return checkpoint.Part{Component: t.component.ID, Index: t.id - t.component.First, Tasks: t.component.Count(), Hash: t.env.Net.FieldsHash}
}

// unclaimed refuses to lose something that a checkpoint has, unless it was told to.
func (t *Task) unclaimed(what string) error {
	if conf.CheckpointDropUnknown.Get(t.conf) {
		return nil
	}
	return fmt.Errorf("checkpoint %d has %s, for which %q has no use; declare it as before, or set %s", t.run.Base.ID, what, t.component.ID, conf.CheckpointDropUnknown.Name)
}

func checkInline(what string, size int) error {
	if size > checkpoint.MaxInlineBytes {
		return fmt.Errorf("%s of %d bytes would pass the limit of %d; return a reference to the data", what, size, checkpoint.MaxInlineBytes)
	}
	return nil
}
