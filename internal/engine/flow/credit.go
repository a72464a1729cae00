package flow

import (
	"math"
	"sync/atomic"
)

// Credits
//
// Credits bound the tuples and bytes that are in flight from one task to another, from the send of a batch until
// the receiver releases it. Each pair of tasks has one creditAccount, which lives in the sender's worker.
//
// Invariants:
//
//  1. A batch spends its cost when it is sent, and that cost is returned once: when the batch has been consumed,
//     or is dropped or lost. For a remote task, the transport returns it on the receiver's behalf.
//  2. Sending never waits. A sender checks its credit before it opens a batch, so an account can be overdrawn by
//     the batch that is open. That is why a flush never blocks, also on the flush timer's goroutine, and why
//     BatchReceiver.Deliver can always take a batch.
//  3. Acks and control events never wait for credit. An ack frees the spout that waits for it, and a barrier must
//     reach a task that is behind. They have other bounds: MaxWaitingAcks and maxQueuedWatermarks.
//  4. Nobody waits for credit on an edge that closes a cycle, since every task in the cycle could then wait for
//     the next. Such an edge takes up to cycleBytes, and past that the emit is failed.
//
// Steps:
//
//  1. The sender needs a new batch, and hasRoom is false. It flushes all of its buffers, so that no other task
//     starves meanwhile (Outbox.awaitCredit). A shuffle grouping first tries its other tasks.
//  2. It sets awaited, and then tests the account again (watchExhausted). It parks if more than half of the credit
//     is still in use.
//  3. Return lowers the amount in flight, and then reads awaited. Each side writes before it reads, so at least
//     one of them sees the other, and no wake-up is lost.
//  4. Return wakes the sender only when half of the credit is free, so one wake-up is good for many tuples.
//
// A spout does not wait within Next if it can help it, since it could not handle acks or time-outs there. It may
// overdraw an account to about twice its size (mayOverdraw), is interrupted, and waits in its loop instead
// (Outbox.WatchCongestion).
//
// The simpler design, one bounded queue per task, fails in three ways. The reader of a socket would block on one
// full queue, and so stall every task behind that socket, with their acks. A bolt that aligns barriers could not
// hold back one sender while it takes the batches of the others. And a fixed size is either too small for a fast
// bolt, or queues minutes of work before a slow one: debloat.go sizes each account by the time that it takes to
// drain.

// Cost is the credit that a batch takes while it is in flight.
type Cost struct{ Tuples, Bytes int64 }

// Plus returns the sum of two costs.
func (c Cost) Plus(d Cost) Cost { return Cost{c.Tuples + d.Tuples, c.Bytes + d.Bytes} }

// Minus returns the difference of two costs.
func (c Cost) Minus(d Cost) Cost { return Cost{c.Tuples - d.Tuples, c.Bytes - d.Bytes} }

// CreditReturner takes back the credit of a batch that was consumed or lost.
type CreditReturner interface {
	Return(Cost)
}

const (
	// The room of an inbox is split evenly among its senders. Each share stays within these bounds.
	inboxBytes                     = 16 << 20
	minShareTuples, maxShareTuples = 64, 32768
	minShareBytes, maxShareBytes   = 64 << 10, 4 << 20
	// cycleBytes bounds the bytes in flight from one task to another on an edge that closes a cycle.
	cycleBytes = 64 << 20
	// maxQueuedWatermarks bounds the watermarks that are sent to a task while it returns no credit.
	maxQueuedWatermarks = 8
	// With crowdedSenders senders, each one's share of an inbox is no more than a batch by default.
	crowdedSenders = 64
)

// creditAccount is the credit of one sending task with one destination task. Any goroutine may use it.
type creditAccount struct {
	// spent and returned count tuples since the start. bytes counts the bytes that are in flight.
	spent, returned, bytes atomic.Int64
	// share is the sender's part of the destination's inbox.
	share Cost
	// limit is how many tuples may be in flight now. Outside a cycle it is at most share.Tuples.
	limit atomic.Int64
	// debloater sets the limit. It is nil on an edge that closes a cycle.
	debloater *debloater
	// sent counts the tuples of the current attempt, for ControlEvent.Count.
	sent atomic.Int64
	// queuedWatermarks counts the watermarks since credit last came back.
	queuedWatermarks atomic.Int32
	// awaited says that the sender wants to be woken when half of the credit is free.
	awaited atomic.Bool
	// crowded says that the destination has at least crowdedSenders senders.
	crowded bool
	sender  *OutputGate
}

// newCycleAccount returns the account of an edge that closes a cycle. It limits only bytes.
func newCycleAccount(sender *OutputGate) *creditAccount {
	a := &creditAccount{share: Cost{Bytes: cycleBytes}, sender: sender}
	a.limit.Store(math.MaxInt64)
	return a
}

func newCreditAccount(sender *OutputGate, inboxTuples, senders int, policy creditPolicy) *creditAccount {
	a := &creditAccount{sender: sender, crowded: senders >= crowdedSenders, share: Cost{
		Tuples: int64(min(max(inboxTuples/senders, min(minShareTuples, inboxTuples), 1), maxShareTuples)),
		Bytes:  int64(min(max(inboxBytes/senders, minShareBytes), maxShareBytes)),
	}}
	policy.ceiling = a.share.Tuples
	a.debloater = &debloater{account: a, policy: policy}
	a.limit.Store(policy.initialLimit())
	return a
}

// tuplesInFlight reads returned before spent, so that its result is never negative.
func (a *creditAccount) tuplesInFlight() int64 {
	returned := a.returned.Load()
	return a.spent.Load() - returned
}

func (a *creditAccount) spend(c Cost) {
	spent := a.spent.Add(c.Tuples)
	a.bytes.Add(c.Bytes)
	if a.debloater != nil {
		a.sender.budget.used.Add(c.Bytes)
		a.debloater.noteSpent(spent, c)
	}
}

// Return implements Lender.
func (a *creditAccount) Return(c Cost) {
	returned := a.returned.Add(c.Tuples)
	a.bytes.Add(-c.Bytes)
	if a.debloater == nil {
		return
	}
	if a.queuedWatermarks.Load() != 0 {
		a.queuedWatermarks.Store(0)
	}
	a.debloater.noteReturn(returned, c)
	budgetFreed := a.sender.budget.release(c.Bytes)
	if a.awaited.Load() && a.halfEmpty() && a.awaited.Swap(false) || budgetFreed {
		a.sender.wake()
	}
}

// hasRoom reports whether the sender may open another batch.
func (a *creditAccount) hasRoom() bool {
	return a.tuplesInFlight() < a.limit.Load() && a.bytes.Load() < a.share.Bytes && (a.debloater == nil || a.sender.budget.hasRoom())
}

// mayOverdraw reports whether a spout that has no credit may go on emitting until Next returns.
func (a *creditAccount) mayOverdraw() bool {
	budget := &a.sender.budget
	return a.tuplesInFlight()/2 < max(a.limit.Load(), min(a.share.Tuples, maxTrackedLimit)) &&
		a.bytes.Load()/2 < a.share.Bytes && budget.used.Load()/2 < budget.limit
}

// halfEmpty reports whether enough credit is free for a waiting sender to resume.
func (a *creditAccount) halfEmpty() bool {
	return a.tuplesInFlight() <= a.limit.Load()/2 && a.bytes.Load() <= a.share.Bytes/2
}

// watchExhausted reports whether a waiting sender must go on waiting. If so, the sender is woken when that
// changes.
func (a *creditAccount) watchExhausted() bool {
	a.awaited.Store(true)
	return !a.halfEmpty() || a.sender.budget.watchExhausted()
}

// byteBudget bounds the bytes that one sender has in flight over all of its accounts. Each account admits one
// tuple of any size, so without the budget large tuples could take that much memory for every pair of tasks.
type byteBudget struct {
	limit   int64
	used    atomic.Int64
	awaited atomic.Bool
}

func (b *byteBudget) hasRoom() bool { return b.used.Load() < b.limit }

// release returns bytes to the budget, and reports whether the sender must be woken.
func (b *byteBudget) release(bytes int64) bool {
	return b.used.Add(-bytes) < b.limit && b.awaited.Load() && b.awaited.Swap(false)
}

// watchExhausted reports whether the budget is used up. If so, release asks for a wake-up when that changes.
func (b *byteBudget) watchExhausted() bool {
	if b.hasRoom() {
		return false
	}
	b.awaited.Store(true)
	return !b.hasRoom()
}
