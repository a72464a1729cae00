package flow

import (
	"cmp"
	"slices"
)

// awaitCredit takes buffers that have no credit, and waits until a tuple may go to one of them. It returns that
// buffer. See credit.go.
func (o *Outbox) awaitCredit(buffers []*outputBuffer) *outputBuffer {
	least := slices.MinFunc(buffers, func(a, b *outputBuffer) int {
		return cmp.Compare(a.credit.tuplesInFlight(), b.credit.tuplesInFlight())
	})
	// A spout should rather wait between calls of Next, where it can handle acks and time-outs.
	if o.tracker != nil && least.credit.mayOverdraw() {
		if o.congested == nil {
			o.congested = buffers
		}
		o.notifier.Interrupt()
		return least
	}
	o.Flush()
	o.blocked.Start(Now())
	o.gate.waits.Add(1)
	defer func() {
		o.blocked.Stop(Now())
		o.gate.alive.Store(true)
		o.gate.waits.Add(-1)
	}()
	for {
		if buf := watchCredit(buffers); buf != nil {
			o.NoteResumed()
			return buf
		}
		select {
		case <-o.notifier.wake:
		case <-o.gate.net.Halt:
			o.mu.Lock()
			o.abandoned = true
			o.mu.Unlock()
			return least
		}
	}
}

// watchCredit returns a buffer whose credit is back. If there is none it returns nil, and the sender is woken when
// there is one.
func watchCredit(buffers []*outputBuffer) *outputBuffer {
	for _, buf := range buffers {
		if !buf.credit.watchExhausted() {
			return buf
		}
	}
	return nil
}

// WatchCongestion reports whether a spout must wait for credit before it calls Next again. If so, its notifier is
// woken when the credit returns.
func (o *Outbox) WatchCongestion() bool {
	if o.congested != nil && watchCredit(o.congested) != nil {
		o.congested = nil
	}
	return o.congested != nil
}

// HasOverdrawn reports whether a spout has emitted past its credit since it last waited for that.
func (o *Outbox) HasOverdrawn() bool { return o.congested != nil }

// CreditWaitFunc returns the function in which an emit waits for credit, so that a caller can find it in a stack.
func CreditWaitFunc() any { return (*Outbox).awaitCredit }
