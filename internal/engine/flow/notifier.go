package flow

import (
	"context"
	"sync"
	"sync/atomic"
)

// Waiting and waking
//
// A task's goroutine is in one of four states: busy with a batch, parked in Wait, blocked in a spout's Next, or
// waiting for credit in the middle of an emit. Other goroutines have four ways to get work done by it or for it:
//
//  1. Interrupt says "return to your loop". It is for work that must not wait: an inbox that is no longer empty, a
//     tick, a timer, a change of phase, the pending limit. It sets a flag, which the task tests after every tuple.
//     It also wakes a parked task, and cancels the context of Next.
//  2. Wake says "if you are waiting, check again". It is for a condition that matters only to a goroutine that
//     waits for it: credit has returned, the last kept tuple is finished, another goroutine has emitted. It leaves
//     a busy task and a call of Next alone.
//  3. OutputGate.asyncNotifier is a second Notifier, which only ever gets Wake. On it, one of a bolt's other
//     goroutines waits for credit. The task's own goroutine may be waiting at the same time, and one token wakes
//     only one of them. So returning credit wakes both notifiers.
//  4. The flush timer wakes nobody. User code that blocks heeds neither a flag nor a token, so the timer sends the
//     buffered tuples in the task's place. See outputbuffer.go.
//
// Invariants:
//
//   - At most one goroutine waits on a Notifier. For asyncNotifier, AsyncCollector.emitMu sees to that.
//   - A signal carries no data, and many may merge into one. The sender changes the state first, and signals
//     afterwards. The waiter calls ClearInterrupt first, then checks every condition, and only then waits. So a
//     change is either seen by the check, or leaves a flag or a token that ends the wait.
//   - A wait may end for no reason, since a token can be left over. Every waiter loops.
//   - The methods named Watch... or watch... ask for a Wake and test a condition in one call. They register the
//     request no later than the test, for the same reason.
//
// An emit that waits for credit cannot return to the task's loop. So it receives from the channel directly, and
// ignores the flag, on which Wait would spin. If it takes the token of an Interrupt, the flag stays set, and the
// loop sees that later.
//
// The simpler designs fail. A select over one channel per cause costs too much to run after each tuple, and cannot
// end a call of Next. With Interrupt alone, every return of credit would cancel Next, and break off a busy bolt's
// batch. With Wake alone, a barrier or a stop would wait behind a whole batch of slow tuples, or behind a Next
// that never returns.

// Notifier gets the attention of one goroutine, whether that is busy, parked, or blocked in a spout's Next.
type Notifier struct {
	interrupted atomic.Bool
	// wake holds at most one token.
	wake chan struct{}

	mu sync.Mutex
	// cancel ends the latest result of Context. mu guards it.
	cancel context.CancelFunc
}

// NewNotifier returns a Notifier with no signal pending.
func NewNotifier() *Notifier { return &Notifier{wake: make(chan struct{}, 1)} }

// Interrupt asks the goroutine to return to its loop. Any goroutine may call it.
func (n *Notifier) Interrupt() {
	if n.interrupted.Swap(true) {
		return
	}
	n.Wake()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cancel != nil {
		n.cancel()
	}
}

// Wake ends the goroutine's current or next wait, and does not disturb it otherwise. Any goroutine may call it.
func (n *Notifier) Wake() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// Interrupted reports whether an interrupt is pending. It is cheap enough to call for every tuple.
func (n *Notifier) Interrupted() bool { return n.interrupted.Load() }

// ClearInterrupt clears a pending interrupt, and reports whether there was one. The caller must then check
// everything that may have caused it.
func (n *Notifier) ClearInterrupt() bool { return n.interrupted.Load() && n.interrupted.Swap(false) }

// Wait parks until an Interrupt or a Wake. It may return earlier.
func (n *Notifier) Wait() {
	if !n.Interrupted() {
		<-n.wake
	}
}

// Context returns a context that the next Interrupt cancels. If an interrupt is pending already, the context may
// never end, so check Interrupted after this call.
func (n *Notifier) Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cancel = cancel
	return ctx
}
