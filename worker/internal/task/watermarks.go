package task

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// Watermarks
//
// A watermark is a task's promise that it will send no more tuples with an earlier event time. It is a ControlEvent,
// so it keeps its place behind the tuples that were emitted before it. A tuple that breaks the promise is late.
//
// Steps:
//
//  1. A source computes its watermark: the latest event time that it has emitted, less its delay. A spout does that
//     in spoutWatermarks, or asks its connector, which knows the partitions. A bolt that finds the time in its inputs
//     reports it back to the connectors upstream if it can (reportsTimes), and otherwise uses a watermarkAssigner.
//  2. The watermarkEmitter broadcasts it, as often as its watermarkPace allows.
//  3. A bolt's watermarkMerger keeps the highest watermark of each sending task, and takes the lowest of those.
//  4. Between batches, the timerService advances the bolt's state to that time, which fires timers and closes
//     windows. Only then does it offer the watermark to the bolt's own emitter, so the results go out ahead of it.
//
// Invariants:
//
//   - A sender that has sent no watermark yet holds the bolt back. One that is idle or has sent EndOfStream does not,
//     until it sends a tuple or a watermark again. If all senders are idle, the bolt takes the highest of their
//     watermarks, and is idle too.
//   - A Stop does not make its sender idle. That sender comes back, and its backlog must not be late then.
//   - A watermark does not pass a tuple that will be executed again. The bolt holds it at the earliest tuple in its
//     retryQueue, and the spout at the earliest tree that it may have to replay.
//   - A bolt does not pass a watermark on while it keeps a tuple from before it. See flow/pendinginputs.go.
//   - Watermarks do not go round a cycle.
//
// The simpler designs fail. With one watermark for all senders, the quickest would make the tuples of the others
// late. Without idleness, one empty partition would stop all windows for ever. And a watermark that is sent only when
// it changes would not reach a receiver that has restarted, so the emitter repeats it.

// watermark says how far event time has come. A receiver does not wait for one that is idle.
type watermark struct {
	at   instant.T
	idle bool
}

// watermarkMerger combines the watermarks of the tasks that send to a bolt.
type watermarkMerger struct {
	senders map[int]*watermark
	// merged is the lowest watermark that is not idle. If all are idle, it is the highest, and is idle too.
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

// observe is called after each batch has been executed.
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
	// Only the sender with the lowest watermark holds the bolt back, so the advance of another changes nothing.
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
	// A new watermark is sent after watermarkInterval. It is repeated after watermarkRepeatInterval, for a receiver that has
	// restarted.
	watermarkInterval, watermarkRepeatInterval = int64(100 * time.Millisecond), int64(5 * time.Second)
	// unchangedCheckInterval is how often a task computes its watermark, once that has not changed for as long.
	unchangedCheckInterval = int64(time.Second)
	// A busy task sends its watermark sooner: after this many emits for each of its receivers.
	emitsPerWatermark = 8192
)

// watermarkPace says when a task is to compute or to send its next watermark. The count of emits keeps a backlog's open
// windows and timers few. By the clock alone they would grow with the task's speed, and outgrow the processor's cache.
type watermarkPace struct {
	// at is 0 at first. operations is the task's count of operations at which the next watermark is due.
	at, operations int64
}

func (p *watermarkPace) isDue(t *Task, now int64) bool {
	return p.at == 0 || now-p.at >= watermarkInterval || t.out.Operations() >= p.operations
}

// restart begins the next interval. work is the number of items that computing a watermark has to visit.
func (p *watermarkPace) restart(t *Task, now, work int64) {
	const emitsPerItem = 32
	p.at, p.operations = now, t.out.Operations()+max(emitsPerWatermark*int64(max(t.gate.Receivers(), 1)), emitsPerItem*work)
}

// watermarkEmitter sends an instance's watermarks downstream.
type watermarkEmitter struct {
	*Task
	sent watermark
	// incomplete says that the last watermark must be sent again, since not every receiver has it.
	incomplete                 bool
	pace                       watermarkPace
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
		sentAt:    now,
		alarm:     time.AfterFunc(0, t.notifier.Interrupt),
	}
}

func (e *watermarkEmitter) stop() {
	if e != nil {
		e.alarm.Stop()
	}
}

// offer sends w if it is time to, and sets the alarm for the next check. ended says that the task has sent
// EndOfStream. The watermark is then sent as idle, or it would make the receivers wait for this task again.
func (e *watermarkEmitter) offer(w watermark, ended bool) {
	now := flow.Now()
	w.idle = w.idle || ended
	if w != e.sent {
		e.changedAt = now
	}
	if (w != e.sent || e.incomplete) && e.pace.isDue(e.Task, now) || now-e.sentAt >= watermarkRepeatInterval {
		kind := flow.Watermark
		if w.idle {
			kind = flow.Idle
		}
		e.incomplete = !e.out.Broadcast(flow.ControlEvent{Kind: kind, Arg: int64(w.at)})
		e.sent, e.sentAt = w, now
		e.pace.restart(e.Task, now, 0)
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

// traits returns those of the task's attempt. They are empty without checkpoints.
func (t *Task) traits() checkpointing.Traits {
	if t.attempt == nil {
		return checkpointing.Traits{}
	}
	return t.attempt.Traits()
}

// reportsTimes reports whether a bolt sends the event times that it finds back to the spouts, which then compute its
// watermark. That does not work if state between them may wait for the spouts' own watermarks, since the bolt would
// then get no tuples to report on.
func reportsTimes(bolt *flow.Component, traits checkpointing.Traits) bool {
	return bolt.ReportsTimes && !slices.ContainsFunc(bolt.Sources, func(source *flow.Component) bool {
		return source.HasWatermarks && isBehindState(source, traits)
	})
}
