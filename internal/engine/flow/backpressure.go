package flow

import (
	"cmp"
	"slices"
)

// awaitCredit returns one of the lanes, none of which has credit, once a tuple may go there.
func (o *Outbox) awaitCredit(lanes []*lane) *lane {
	least := slices.MinFunc(lanes, func(a, b *lane) int { return cmp.Compare(a.window.tuples(), b.window.tuples()) })
	// A spout had better wait between calls of Next, where it can take acks and time-outs.
	if o.trees != nil && least.window.mayOverdraw() {
		if o.congested == nil {
			o.congested = lanes
		}
		o.bell.Interrupt()
		return least
	}
	o.Flush()
	o.blocked.Start(Now())
	o.links.waits.Add(1)
	defer func() {
		o.blocked.Stop(Now())
		o.links.alive.Store(true)
		o.links.waits.Add(-1)
	}()
	for {
		if l := resumed(lanes); l != nil {
			o.NoteResumed()
			return l
		}
		select {
		case <-o.bell.wake:
		case <-o.links.net.Halt:
			o.mu.Lock()
			o.abandoned = true
			o.mu.Unlock()
			return least
		}
	}
}

// resumed returns a lane whose credit is back. If there is none, the sender's bells are nudged when there is.
func resumed(lanes []*lane) *lane {
	for _, l := range lanes {
		if !l.window.mustWait() {
			return l
		}
	}
	return nil
}

// WatchCongestion reports whether a spout has run out of credit. If so, its bell's Wait ends when credit returns.
func (o *Outbox) WatchCongestion() bool {
	if o.congested != nil && resumed(o.congested) != nil {
		o.congested = nil
	}
	return o.congested != nil
}
