package flow

import (
	"math"
	"sync/atomic"
)

// Cost is an amount of credit.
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
	// An inbox's room is split among its senders, within these bounds for each.
	inboxBytes                     = 16 << 20
	minShareTuples, maxShareTuples = 64, 32768
	minShareBytes, maxShareBytes   = 64 << 10, 4 << 20
	// cycleBytes bounds the overflow from one task to another against a cycle's direction.
	cycleBytes = 64 << 20
	// maxQueuedWatermarks may wait for a task that returns no credit.
	maxQueuedWatermarks = 8
)

// creditAccount is the credit of one sender with one destination task. A batch is
// always delivered at once and may overdraw it. The sender waits before it
// begins the next, so a flush never blocks.
type creditAccount struct {
	// spent and returned count tuples since the start. bytes are those in flight.
	spent, returned, bytes atomic.Int64
	// share is the sender's part of the inbox, and width the tuples of it that it may use now.
	share Cost
	limit atomic.Int64
	// debloater sets the width. It is nil on an edge that closes a cycle.
	debloater *debloater
	// sent counts the tuples of the current run.
	sent atomic.Int64
	// queuedWatermarks counts those that were sent since credit last came back.
	queuedWatermarks atomic.Int32
	awaited          atomic.Bool
	sender           *OutputGate
}

// newCycleAccount returns the window of an edge that closes a cycle.
func newCycleAccount(sender *OutputGate) *creditAccount {
	a := &creditAccount{share: Cost{Bytes: cycleBytes}, sender: sender}
	a.limit.Store(math.MaxInt64)
	return a
}

func newCreditAccount(sender *OutputGate, inboxTuples, senders int, policy creditPolicy) *creditAccount {
	a := &creditAccount{sender: sender, share: Cost{
		Tuples: int64(min(max(inboxTuples/senders, min(minShareTuples, inboxTuples), 1), maxShareTuples)),
		Bytes:  int64(min(max(inboxBytes/senders, minShareBytes), maxShareBytes)),
	}}
	policy.ceiling = a.share.Tuples
	a.debloater = &debloater{account: a, policy: policy}
	a.limit.Store(policy.initialLimit())
	return a
}

// tuplesInFlight is the number in flight.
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

func (a *creditAccount) hasRoom() bool {
	return a.tuplesInFlight() < a.limit.Load() && a.bytes.Load() < a.share.Bytes && (a.debloater == nil || a.sender.budget.hasRoom())
}

// mayOverdraw reports whether a spout can finish its call without passing the bounds on memory.
func (a *creditAccount) mayOverdraw() bool {
	budget := &a.sender.budget
	return a.tuplesInFlight()/2 < max(a.limit.Load(), min(a.share.Tuples, maxTrackedLimit)) &&
		a.bytes.Load()/2 < a.share.Bytes && budget.used.Load()/2 < budget.limit
}

// halfEmpty is when a sender resumes, so that it is woken for many batches and not for each.
func (a *creditAccount) halfEmpty() bool {
	return a.tuplesInFlight() <= a.limit.Load()/2 && a.bytes.Load() <= a.share.Bytes/2
}

// watchExhausted reports whether a paused sender stays paused. If so, its bells are nudged when that ends.
func (a *creditAccount) watchExhausted() bool {
	a.awaited.Store(true)
	return !a.halfEmpty() || a.sender.budget.watchExhausted()
}

// byteBudget bounds what one sender has in flight in all of its windows. Each window
// admits one tuple of any size, so large tuples would else take memory for each pair of tasks.
type byteBudget struct {
	limit   int64
	used    atomic.Int64
	awaited atomic.Bool
}

func (b *byteBudget) hasRoom() bool { return b.used.Load() < b.limit }

// release reports whether the sender must be woken.
func (b *byteBudget) release(bytes int64) bool {
	return b.used.Add(-bytes) < b.limit && b.awaited.Load() && b.awaited.Swap(false)
}

func (b *byteBudget) watchExhausted() bool {
	if b.hasRoom() {
		return false
	}
	b.awaited.Store(true)
	return !b.hasRoom()
}
