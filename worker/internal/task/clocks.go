package task

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/instant"
	"github.com/gale/gale/internal/state"
)

// clocks moves a bolt instance's event time and wall clock, which fires its timers and closes its windows.
type clocks struct {
	*bolt
	senders   *senderTimes
	announcer *announcer
	usesWall  bool
	alarm     alarm
	// A watermark waits for the tuples that were kept before it came, since their emits are yet to come.
	waiting, cleared watermark
}

func newClocks(b *bolt) *clocks {
	return &clocks{bolt: b, senders: newSenderTimes(b.component), announcer: newAnnouncer(b.Task), usesWall: b.store.Uses(state.Wall)}
}

func (c *clocks) stop() {
	c.announcer.stop()
	c.alarm.stop()
}

// advance comes between batches.
func (c *clocks) advance() error {
	if c.usesWall {
		if err := c.store.Advance(state.Wall, instant.Now()); err != nil {
			return fmt.Errorf("in a timer or a window: %w", err)
		}
	}
	if !c.component.Timed {
		return nil
	}
	if err := c.store.Advance(state.Event, c.senders.all.at); err != nil {
		return fmt.Errorf("in a timer or a window: %w", err)
	}
	now := watermark{c.store.Times[state.Event], c.senders.all.idle}
	switch ended := c.markedAt >= 0 && c.ends.all(false); {
	case c.announcer == nil:
	case c.announcer.source:
		c.announcer.offer(c.announcer.own(false), ended)
		return nil
	default:
		if now != c.cleared && c.ledger.TurnEra() {
			if c.cleared, c.waiting = c.waiting, now; c.ledger.TurnEra() {
				c.cleared = now
			}
		}
		c.announcer.offer(c.cleared, ended)
	}
	c.watermark.Store(uint64(now.at))
	return nil
}

// setAlarm comes before the task parks.
func (c *clocks) setAlarm() {
	if !c.usesWall {
		return
	}
	next := c.store.Next(state.Wall)
	if next == 0 {
		return
	}
	// The wall clock may be set meanwhile.
	c.alarm.set(min(time.Until(next.Time()), time.Minute), c.bell)
}
