package flow

import (
	"cmp"
	"slices"
)

// awaitCredit returns one of the lanes, none of which has credit, once a tuple may go there.
func (o *Outbox) awaitCredit(buffers []*outputBuffer) *outputBuffer {
	least := slices.MinFunc(buffers, func(a, b *outputBuffer) int {
		return cmp.Compare(a.credit.tuplesInFlight(), b.credit.tuplesInFlight())
	})
	// A spout had better wait between calls of Next, where it can take acks and time-outs.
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

// watchCredit returns a lane whose credit is back. If there is none, the sender's bells are nudged when there is.
func watchCredit(buffers []*outputBuffer) *outputBuffer {
	for _, buf := range buffers {
		if !buf.credit.watchExhausted() {
			return buf
		}
	}
	return nil
}

// WatchCongestion reports whether a spout has run out of credit. If so, its bell's Wait ends when credit returns.
func (o *Outbox) WatchCongestion() bool {
	if o.congested != nil && watchCredit(o.congested) != nil {
		o.congested = nil
	}
	return o.congested != nil
}
