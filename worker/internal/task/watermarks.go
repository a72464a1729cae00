package task

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// watermark says how far event time has come. Nobody waits for an idle one.
type watermark struct {
	at   instant.T
	idle bool
}

// watermarkMerger has the watermark of each task that sends a bolt any.
type watermarkMerger struct {
	senders map[int]*watermark
	// merged is the earliest of those that are not idle, or else the latest, and idle.
	merged watermark
}

func newWatermarkMerger(bolt *flow.Component) *watermarkMerger {
	s := &watermarkMerger{senders: map[int]*watermark{}}
	for _, source := range bolt.Sources {
		for task := source.First; bolt.WaitsForWatermarksOf(source) && task <= source.Last; task++ {
			s.senders[task] = &watermark{}
		}
	}
	return s
}

// observe follows each batch.
func (s *watermarkMerger) observe(b *flow.Batch) {
	w := s.senders[b.From]
	if w == nil {
		return
	}
	before := *w
	switch b.Control.Kind {
	case flow.Watermark, flow.Idle:
		w.at, w.idle = max(w.at, instant.T(b.Control.Arg)), b.Control.Kind == flow.Idle
	case flow.EndOfStream:
		w.idle = true
	default:
		w.idle = w.idle && b.Len() == 0
	}
	// Only the earliest sender holds the others back.
	if *w == before || w.idle == before.idle && !s.merged.idle && before.at > s.merged.at {
		return
	}
	earliest, latest, idle := instant.Last, instant.T(0), true
	for _, w := range s.senders {
		latest = max(latest, w.at)
		if !w.idle {
			earliest, idle = min(earliest, w.at), false
		}
	}
	s.merged = watermark{min(earliest, latest), idle}
}

const (
	// A watermark is sent at most once in announceGap. It is repeated for a receiver that has restarted.
	watermarkInterval, watermarkRepeatInterval = int64(100 * time.Millisecond), int64(5 * time.Second)
	// unchangedCheckInterval is how often a task looks that has had nothing to say for as long.
	unchangedCheckInterval = int64(time.Second)
)

// watermarkEmitter sends an instance's watermarks downstream.
type watermarkEmitter struct {
	*Task
	sent watermark
	// incomplete says that a receiver which is behind was not sent it.
	incomplete                 bool
	sentAt, changedAt, alarmAt int64
	alarm                      *time.Timer
}

// newWatermarkEmitter returns nil for a task that has no watermarks to send.
func newWatermarkEmitter(t *Task) *watermarkEmitter {
	if !t.component.SendsWatermarks() || len(t.component.Outputs) == 0 {
		return nil
	}
	now := flow.Now()
	return &watermarkEmitter{
		Task:      t,
		changedAt: now,
		sentAt:    now - watermarkInterval,
		alarm:     time.AfterFunc(0, t.notifier.Interrupt),
	}
}

func (e *watermarkEmitter) stop() {
	if e != nil {
		e.alarm.Stop()
	}
}

// offer sends w if it is time to. ended makes it idle, as the end of the stream has.
func (e *watermarkEmitter) offer(w watermark, ended bool) {
	now := flow.Now()
	w.idle = w.idle || ended
	if w != e.sent {
		e.changedAt = now
	}
	if since := now - e.sentAt; (w != e.sent || e.incomplete) && since >= watermarkInterval || since >= watermarkRepeatInterval {
		kind := flow.Watermark
		if w.idle {
			kind = flow.Idle
		}
		e.incomplete = !e.out.Broadcast(flow.ControlEvent{Kind: kind, Arg: int64(w.at)})
		e.sent, e.sentAt = w, now
	}
	gap := watermarkInterval
	if now-e.changedAt > unchangedCheckInterval {
		gap = unchangedCheckInterval
	}
	if now >= e.alarmAt || now+gap < e.alarmAt {
		e.alarmAt = now + gap
		e.alarm.Reset(time.Duration(gap))
	}
}

func (t *Task) maxAhead() time.Duration { return conf.EventTimeMaxAheadMillis.Duration(t.conf) }

func delayOf(c *flow.Component) time.Duration {
	return conf.EventTimeDelayMillis.Duration(c.Conf)
}

// traits are empty without checkpoints.
func (t *Task) traits() checkpointing.Traits {
	if t.attempt == nil {
		return checkpointing.Traits{}
	}
	return t.attempt.Traits()
}

// reportsTimes reports whether the spouts keep a bolt's watermark. They cannot if state between
// them may go by the spouts' own watermarks, since the bolt would then get nothing to report.
func reportsTimes(bolt *flow.Component, traits checkpointing.Traits) bool {
	return bolt.ReportsTimes && !slices.ContainsFunc(bolt.Sources, func(source *flow.Component) bool {
		return source.HasWatermarks && isBehindState(source, traits)
	})
}
