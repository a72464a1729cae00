package task

import (
	"fmt"

	"github.com/gale/gale/topology"
)

// inputEnded reports whether the bolt has executed all that it will get.
func (b *bolt) inputEnded() bool {
	return b.ends.ended() && (b.failures == nil || !b.failures.hasRetries())
}

// flushAtEnd makes the bolt emit what waits for more input: it fires all event-time timers, and calls Flush.
func (b *bolt) flushAtEnd(instance any) error {
	if !b.needsFinalFlush {
		return nil
	}
	if err := b.store.FireAllTimers(b.ends.reached); err != nil {
		return fmt.Errorf("in a timer or a window: %w", err)
	}
	b.needsFlush, b.store.InputEnded = true, true
	defer func() { b.store.InputEnded = false }()
	if err := b.flushIfNeeded(instance); err != nil {
		return err
	}
	b.needsFinalFlush = false
	return nil
}

func (b *bolt) flushIfNeeded(instance any) error {
	if flusher, ok := instance.(topology.Flusher); ok && b.needsFlush {
		if err := flusher.Flush((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Flush: %w", err)
		}
	}
	b.needsFlush = false
	b.out.SetTime(0)
	return nil
}
