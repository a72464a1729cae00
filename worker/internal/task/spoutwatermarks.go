package task

import (
	"math"
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
)

// spoutWatermarks computes the watermark of a spout's instance, and sends it. See watermarks.go.
type spoutWatermarks struct {
	*spout
	emitter          *watermarkEmitter
	delay, idleAfter time.Duration
	events, activeAt int64
	// last is computed again when pace says so.
	last watermark
	pace watermarkPace
}

// newSpoutWatermarks returns nil for a spout that has no watermarks to send.
func newSpoutWatermarks(s *spout) *spoutWatermarks {
	s.out.ResetEventTime(s.maxAhead(), false)
	emitter := newWatermarkEmitter(s.Task)
	if emitter == nil {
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
	return &spoutWatermarks{
		spout:     s,
		emitter:   emitter,
		delay:     delayOf(s.component),
		idleAfter: conf.EventTimeIdleMillis.Duration(s.conf),
		activeAt:  flow.Now(),
	}
}

func (sw *spoutWatermarks) stop() {
	if sw != nil {
		sw.emitter.stop()
	}
}

// restart is called after a rollback that the spout has outlived. Its receivers have forgotten its watermark.
func (sw *spoutWatermarks) restart() {
	if sw != nil {
		sw.pace.at = 0
		sw.activeAt = flow.Now()
		sw.emitter.incomplete = true
	}
}

// update is called between calls of Next. A spout that is held back does not count as idle.
func (sw *spoutWatermarks) update(heldBack, ended bool) {
	now := flow.Now()
	if events := sw.out.Operations(); events != sw.events || heldBack {
		sw.events, sw.activeAt = events, now
	}
	if sw.pace.isDue(sw.Task, now) {
		sw.last = sw.compute(now)
		sw.pace.restart(sw.Task, now, sw.tracker.Pending())
		sw.watermark.Store(uint64(sw.last.at))
	}
	sw.emitter.offer(sw.last, ended)
}

// dueAt returns the count of operations at which the spout should leave its calls of Next for an update.
func (sw *spoutWatermarks) dueAt() int64 {
	if sw == nil {
		return math.MaxInt64
	}
	return sw.pace.operations
}

func (sw *spoutWatermarks) compute(now int64) (w watermark) {
	if sw.source != nil {
		w.at, w.idle = sw.source.Watermark()
		return w
	}
	w.at = eventtime.Watermark(sw.out.MaxEventTime(), sw.delay)
	w.idle = sw.idleAfter > 0 && time.Duration(now-sw.activeAt) >= sw.idleAfter
	if partitions := sw.reportedLoad.Partitions.Load(); partitions != nil {
		hasBacklog := slices.ContainsFunc(*partitions, func(p taskinfo.Partition) bool { return p.End > p.Done })
		w.idle = w.idle && !hasBacklog || len(*partitions) == 0 && w.at == 0
	}
	if earliest := sw.tracker.EarliestUnprocessed().Time; earliest != 0 {
		return watermark{at: min(w.at, earliest)}
	}
	return w
}
