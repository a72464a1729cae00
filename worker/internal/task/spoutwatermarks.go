package task

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
)

// spoutTime works out the watermark of a spout's instance, and sends it.
type spoutTime struct {
	*spout
	announcer        *announcer
	delay, idleAfter time.Duration
	events, activeAt int64
	// last is worked out once in each announceGap.
	last   watermark
	lastAt int64
}

// newSpoutTime returns nil for a spout that has no watermarks to send.
func newSpoutTime(s *spout) *spoutTime {
	s.out.ResetEventTime(s.maxAhead(), false)
	announcer := newAnnouncer(s.Task)
	if announcer == nil {
		return nil
	}
	delay, reported := time.Duration(0), false
	for _, bolt := range s.env.Net.Graph.Components {
		if reportsTimes(bolt, s.traits()) && slices.Contains(bolt.Upstream(), s.component) {
			delay, reported = max(delay, delayOf(bolt)), true
		}
	}
	if reported && s.source != nil {
		s.source.FollowAssignedTimes(delay)
	}
	return &spoutTime{spout: s, announcer: announcer, delay: delayOf(s.component), idleAfter: conf.EventTimeIdleMillis.Duration(s.conf), activeAt: flow.Now()}
}

func (t *spoutTime) stop() {
	if t != nil {
		t.announcer.stop()
	}
}

// restart follows a rollback that the spout has outlived. Its receivers have forgotten its watermark.
func (t *spoutTime) restart() {
	if t != nil {
		t.lastAt, t.activeAt, t.announcer.incomplete = 0, flow.Now(), true
	}
}

// announce comes between calls of Next. A spout that is held back is not idle.
func (t *spoutTime) announce(heldBack, ended bool) {
	now := flow.Now()
	if events := t.out.Operations(); events != t.events || heldBack {
		t.events, t.activeAt = events, now
	}
	if t.lastAt == 0 || now-t.lastAt >= announceGap {
		t.last, t.lastAt = t.compute(now), now
		t.watermark.Store(uint64(t.last.at))
	}
	t.announcer.offer(t.last, ended)
}

func (t *spoutTime) compute(now int64) (w watermark) {
	if t.source != nil {
		w.at, w.idle = t.source.Watermark()
		return w
	}
	w.at = eventtime.Watermark(t.out.MaxEventTime(), t.delay)
	w.idle = t.idleAfter > 0 && time.Duration(now-t.activeAt) >= t.idleAfter
	if partitions := t.vitals.Partitions.Load(); partitions != nil {
		hasBacklog := slices.ContainsFunc(*partitions, func(p taskinfo.Partition) bool { return p.End > p.Done })
		w.idle = w.idle && !hasBacklog || len(*partitions) == 0 && w.at == 0
	}
	if earliest := t.trees.EarliestUnprocessed().Time; earliest != 0 {
		return watermark{at: min(w.at, earliest)}
	}
	return w
}
