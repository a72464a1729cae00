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

// senderTimes has the watermark of each task that sends a bolt any.
type senderTimes struct {
	senders map[int]*watermark
	// all is the earliest of those that are not idle, or else the latest, and idle.
	all watermark
}

func newSenderTimes(bolt *flow.Component) *senderTimes {
	s := &senderTimes{senders: map[int]*watermark{}}
	for _, source := range bolt.Sources {
		for task := source.First; bolt.WaitsForWatermarksOf(source) && task <= source.Last; task++ {
			s.senders[task] = &watermark{}
		}
	}
	return s
}

// note follows each batch.
func (s *senderTimes) note(b *flow.Batch) {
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
	if *w == before || w.idle == before.idle && !s.all.idle && before.at > s.all.at {
		return
	}
	earliest, latest, idle := instant.Last, instant.T(0), true
	for _, w := range s.senders {
		latest = max(latest, w.at)
		if !w.idle {
			earliest, idle = min(earliest, w.at), false
		}
	}
	s.all = watermark{min(earliest, latest), idle}
}

const (
	// A watermark is sent at most once in announceGap. It is repeated for a receiver that has restarted.
	announceGap, repeatGap = int64(100 * time.Millisecond), int64(5 * time.Second)
	// quietGap is how often a task looks that has had nothing to say for as long.
	quietGap = int64(time.Second)
)

// announcer sends an instance's watermarks downstream.
type announcer struct {
	*Task
	sent watermark
	// incomplete says that a receiver which is behind was not sent it.
	incomplete                 bool
	sentAt, changedAt, alarmAt int64
	alarm                      *time.Timer
}

// newAnnouncer returns nil for a task that has no watermarks to send.
func newAnnouncer(t *Task) *announcer {
	if !t.component.SendsWatermarks() || len(t.component.Outputs) == 0 {
		return nil
	}
	now := flow.Now()
	return &announcer{Task: t, changedAt: now, sentAt: now - announceGap, alarm: time.AfterFunc(0, t.bell.Interrupt)}
}

func (a *announcer) stop() {
	if a != nil {
		a.alarm.Stop()
	}
}

// offer sends w if it is time to. ended makes it idle, as the end of the stream has.
func (a *announcer) offer(w watermark, ended bool) {
	now := flow.Now()
	w.idle = w.idle || ended
	if w != a.sent {
		a.changedAt = now
	}
	if since := now - a.sentAt; (w != a.sent || a.incomplete) && since >= announceGap || since >= repeatGap {
		kind := flow.Watermark
		if w.idle {
			kind = flow.Idle
		}
		a.incomplete = !a.out.Broadcast(flow.ControlEvent{Kind: kind, Arg: int64(w.at)})
		a.sent, a.sentAt = w, now
	}
	gap := announceGap
	if now-a.changedAt > quietGap {
		gap = quietGap
	}
	if now >= a.alarmAt || now+gap < a.alarmAt {
		a.alarmAt = now + gap
		a.alarm.Reset(time.Duration(gap))
	}
}

func (t *Task) maxAhead() time.Duration { return conf.EventTimeMaxAheadMillis.Duration(t.conf) }

func delayOf(c *flow.Component) time.Duration {
	return conf.EventTimeDelayMillis.Duration(c.Conf)
}

// traits are empty without checkpoints.
func (t *Task) traits() checkpointing.Traits {
	if t.run == nil {
		return checkpointing.Traits{}
	}
	return t.run.Traits()
}

// reportsTimes reports whether the spouts keep a bolt's watermark. They cannot if state between
// them may go by the spouts' own watermarks, since the bolt would then get nothing to report.
func reportsTimes(bolt *flow.Component, traits checkpointing.Traits) bool {
	return bolt.ReportsTimes && !slices.ContainsFunc(bolt.Sources, func(source *flow.Component) bool {
		return source.HasWatermarks && isBehindState(source, traits)
	})
}
