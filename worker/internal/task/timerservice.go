package task

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
)

// clocks moves a bolt instance's event time and wall clock, which fires its timers and closes its windows.
type clocks struct {
	*bolt
	senders   *senderTimes
	announcer *announcer
	// assigner is nil unless the bolt is a source of watermarks.
	assigner *assigner
	usesWall bool
	alarm    alarm
	// A watermark waits for the tuples that were kept before it came, since their emits are yet to come.
	waiting, cleared watermark
}

func newClocks(b *bolt) *clocks {
	c := &clocks{bolt: b, senders: newSenderTimes(b.component), announcer: newAnnouncer(b.Task), usesWall: b.store.HasTimers(state.ProcessingTime)}
	b.usesEventTime.Store(b.store.HasTimers(state.EventTime))
	b.out.ResetEventTime(b.maxAhead(), reportsTimes(b.component, b.traits()))
	if c.announcer != nil && b.component.DeclaresWatermarks() {
		c.assigner = newAssigner(b, c.senders)
	}
	return c
}

func (c *clocks) stop() {
	c.announcer.stop()
	c.alarm.stop()
}

// advance comes between batches.
func (c *clocks) advance() error {
	if c.usesWall {
		if err := c.store.Advance(state.ProcessingTime, instant.Now()); err != nil {
			return fmt.Errorf("in a timer or a window: %w", err)
		}
	}
	if !c.component.SendsWatermarks() {
		return nil
	}
	now := c.senders.all
	if c.failures != nil {
		// The bolt's own windows must wait for the tuples that it is yet to execute.
		if earliest := c.failures.queue.earliest().Time; earliest != 0 {
			now = watermark{at: min(now.at, earliest)}
		}
	}
	if err := c.store.Advance(state.EventTime, now.at); err != nil {
		return fmt.Errorf("in a timer or a window: %w", err)
	}
	// The store may have come further before a restore, past kept tuples that their spouts now replay. So its time is not passed on.
	if c.assigner != nil && !c.out.ReportsTimes() {
		now = c.assigner.watermark()
	}
	if c.announcer != nil {
		if now != c.cleared && c.ledger.TryRotateHold() {
			c.cleared, c.waiting = c.waiting, now
			if c.ledger.TryRotateHold() {
				c.cleared = now
			}
		}
		c.announcer.offer(c.cleared, c.markedAt >= 0 && c.marked == flow.EndOfStream && c.ends.ended())
	}
	c.watermark.Store(uint64(now.at))
	return nil
}

// setAlarm comes before the task parks.
func (c *clocks) setAlarm() {
	if !c.usesWall {
		return
	}
	next := c.store.NextTimer(state.ProcessingTime)
	if next == 0 {
		return
	}
	// The wall clock may be set meanwhile.
	c.alarm.set(min(time.Until(next.Time()), time.Minute), c.bell)
}
