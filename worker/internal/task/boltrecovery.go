package task

import (
	"context"
	"slices"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// startCheckpoints restores the instance, waits for the attempt to start, and sets up barriers and retries.
func (b *bolt) startCheckpoints(instanceCtx context.Context, instance any) error {
	inFlight, err := b.restore(instanceCtx, instance)
	if err != nil {
		return err
	}
	if external, ok := instance.(taskinfo.ExternalState); ok {
		if err := external.LoadState(); err != nil {
			return err
		}
	}
	var traits checkpointing.Traits
	if b.store.IsUsed() {
		traits.Stateful = []string{b.component.ID}
	}
	if err := b.awaitStart(instanceCtx, traits); err != nil {
		return err
	}
	b.failures = newFailureHandler(instanceCtx, b, instance, inFlight)
	b.async.Exclusively(func() { b.gate.Failures = b.failures })
	b.barriers, err = newBarrierAligner(instanceCtx, b, instance)
	return err
}

func (b *bolt) handleCrash(cause error) {
	if b.attempt != nil {
		if b.executing {
			b.suspects().recordRollback(b.cursor.Current(), cause)
		}
		return
	}
	if acked := b.pendingInputs.Acked(); acked > b.ackedAtCrash {
		b.ackedAtCrash, b.progressAt = acked, flow.Now()
	}
	b.crashedByPoison = (b.executing || b.blamed.Load()) && b.progressAt != 0 && flow.Now()-b.progressAt < suspectMemory
	if b.blamed.Swap(false) {
		cause = nil
	}
	if b.executing {
		b.executing = false
		b.cursor.Fail(cause)
		cause = nil
	}
	b.out.FailKept(cause)
}

// blame names the kept tuple that is about to crash the instance, so that the other kept tuples do not count as
// poison.
func (b *bolt) blame(t flow.Tuple, why error) {
	if b.env.Checkpointed() {
		b.suspects().recordRollback(t, why)
	} else {
		b.blamed.Store(true)
		b.gate.SendFailReason(t, why)
	}
}

func (b *bolt) enterAttempt() {
	b.async.SetAttempt(b.attempt.ID)
	b.pendingInputs.SetListUntracked(true)
	b.deadLetters.enterAttempt(b.attempt)
	b.ends = newSenderEnds(b.env.Net, b.component)
}

func (b *bolt) leaveAttempt() {
	if b.executing {
		b.executing = false
		b.cursor.Fail(nil)
	}
	b.out.FailKept(nil)
	b.out.Flush()
	b.barriers, b.failures = nil, nil
	for _, batch := range slices.Concat(b.heldBatches, b.backlog[b.next:], b.cycle.waiting) {
		b.inbox.Done(batch)
	}
	b.backlog = nil
	b.next = 0
	b.heldBatches = nil
	b.cycle.waiting = nil
	b.loaded = false
}
