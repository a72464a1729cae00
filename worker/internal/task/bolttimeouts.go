package task

import (
	"errors"
	"fmt"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
)

// handleTimeoutTick resets the time-outs of the tuples that are queued for the task, unless the task is down or stuck
// in user code. Replaying a tuple that is only queued would lengthen the queue.
func (b *bolt) handleTimeoutTick() {
	executed := b.pendingInputs.Executed()
	waits := b.times.parked.Running() && !b.times.down.Running()
	if b.gate.TakeLiveness() || executed != b.executedAtTick || waits {
		b.gate.SendAcks(b.inbox.TimeoutResets(b.env.Net.Graph))
		b.stuckTicks = 0
	} else if b.inbox.Queued() > 0 && !b.times.down.Running() {
		b.reportStuck()
	}
	if executed != b.executedAtTick && b.env.Checkpointed() {
		b.env.Checkpoints.ReportProgress(b.lastBarrier.Load())
	}
	if b.env.Checkpointed() {
		b.gate.SendAcks(b.pendingInputs.RetryTimeoutResets())
	}
	b.executedAtTick = executed
	if !b.env.exactlyOnce() && b.pendingInputs.HasListed() {
		b.expiryDue.Store(true)
		b.notifier.Wake()
	}
}

// reportStuck reports a call of user code that has lasted for a message time-out, and again after each ten more.
func (b *bolt) reportStuck() {
	b.stuckTicks++
	if b.stuckTicks%(10*flow.TicksPerTimeout) == flow.TicksPerTimeout {
		secs := int64(conf.TopologyMessageTimeoutSecs.Get(b.conf)) * b.stuckTicks / flow.TicksPerTimeout
		b.errors.Report(fmt.Errorf("the task has taken no tuple for %d s, since a call of its code has not returned; gale profile %s stacks shows where", secs, conf.TopologyName.Get(b.conf)))
	}
}

var errNeverAcked = errors.New("the bolt has kept the tuple for longer than the message time-out, and has neither acked nor failed it")

// expireKept deals with the kept tuples that the bolt seems to have forgotten.
func (b *bolt) expireKept() {
	timedOut, untracked := b.pendingInputs.Expire()
	for _, t := range timedOut {
		b.failures.schedule(t, errNeverAcked, "")
	}
	if untracked > 0 {
		b.errors.Report(fmt.Errorf("checkpoints and watermarks no longer wait for %d untracked tuples that the bolt has kept; ack or fail every tuple", untracked))
	}
}
