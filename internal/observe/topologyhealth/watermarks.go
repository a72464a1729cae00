package topologyhealth

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// maxWatermarkLead is more than synchronized clocks drift apart.
const maxWatermarkLead = time.Minute

// watermark tracks the earliest watermark among a bolt's tasks.
type watermark struct {
	millis int64
	// tuples counts what the bolt has executed since the watermark last moved, and counted is its value at the last
	// observation. The tuples came between firstAt and lastAt.
	tuples, counted int64
	firstAt, lastAt time.Time
}

func (t *Tracker) trackWatermarks(now time.Time) {
	for c := range t.eachComponent {
		w := &c.watermark
		millis, timed := c.earliestWatermark()
		switch {
		case !timed || millis != w.millis:
			*w = watermark{millis: millis}
		case w.tuples > w.counted:
			if w.counted == 0 {
				w.firstAt = now
			}
			w.counted, w.lastAt = w.tuples, now
		}
	}
}

// earliestWatermark returns 0 if a task has no watermark yet. timed is false if the component does not use event time.
func (c *component) earliestWatermark() (millis int64, timed bool) {
	for _, t := range c.tasks {
		var own int64
		if t.WatermarkMillis != nil {
			own = *t.WatermarkMillis
		} else if !t.AwaitsWatermark {
			continue
		}
		if !timed || own < millis {
			millis, timed = own, true
		}
	}
	return millis, timed
}

func (ev *evaluation) checkWatermarks() {
	// With the default time-out of 30 s, this is twice the time after which a silent partition counts as idle.
	maxStandstill := 4 * ev.latest.timeout()
	for c := range ev.eachComponent {
		w := c.watermark
		at := time.UnixMilli(w.millis)
		switch {
		case at.Sub(ev.now) > maxWatermarkLead && !ev.has(WatermarkAhead):
			ev.add(gale.Problem{
				Level: gale.Warning, Kind: WatermarkAhead, Component: c.ID,
				Text:   fmt.Sprintf("the watermark of %q is %s ahead of the clock, so records of the present are late", c.ID, formatDuration(at.Sub(ev.now))),
				Remedy: "Check the records' times, the hosts' clocks, and gale.event.time.max.ahead.ms.",
			})
		case c.Role == model.Bolt && w.lastAt.Sub(w.firstAt) >= maxStandstill && ev.now.Sub(w.lastAt) < recentPeriod && !ev.has(WatermarkStuck):
			stands := "has stood at " + at.UTC().Format(time.RFC3339)
			if w.millis == 0 {
				stands = "has not begun"
			}
			ev.add(gale.Problem{
				Level: gale.Warning, Kind: WatermarkStuck, Component: c.ID,
				Text:   fmt.Sprintf("the watermark of %q %s for %s while %s came, so no window closes", c.ID, stands, formatDuration(ev.now.Sub(w.firstAt)), Plural(w.tuples, "tuple")),
				Remedy: "Look for a source whose event times do not advance, or a silent one that gale.event.time.idle.ms does not set aside.",
			})
		}
	}
}
