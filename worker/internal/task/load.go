package task

import (
	"sync"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/thrift/gale"
)

// parkTimes measure how long a task's goroutine was parked, and why. parked includes the others.
type parkTimes struct {
	createdAt                                 int64
	parked, blocked, limited, throttled, down flow.Stopwatch
}

// activitySamples count how often the worker has sampled a busy task, and how often the task was waiting then.
type activitySamples struct {
	mu           sync.Mutex
	count, waits int64
	waitsIn      string
}

// parkFor is park, and also adds the time to the stopwatch of a reason.
func (t *Task) parkFor(reason *flow.Stopwatch, finished bool) {
	reason.Start(flow.Now())
	t.park(finished)
	reason.Stop(flow.Now())
}

// RecordSample records one sample of the busy task. waitsIn names the call in which it was waiting, or is empty if it
// was computing.
func (t *Task) RecordSample(waitsIn string) {
	t.samples.mu.Lock()
	defer t.samples.mu.Unlock()
	t.samples.count++
	if waitsIn != "" {
		t.samples.waits, t.samples.waitsIn = t.samples.waits+1, waitsIn
	}
}

// ID returns the task's number.
func (t *Task) ID() int { return t.id }

// Parked reports whether the task's goroutine waits for something to do.
func (t *Task) Parked() bool { return t.times.parked.Running() }

// ChildPid returns the process id of a shell bolt's child, or 0.
func (t *Task) ChildPid() int { return int(t.reportedLoad.ChildPid.Load()) }

func (t *Task) load() *gale.TaskLoad {
	t.samples.mu.Lock()
	defer t.samples.mu.Unlock()
	now, times := flow.Now(), &t.times
	load := &gale.TaskLoad{
		ElapsedNanos: now - times.createdAt, Blocked: times.blocked.Read(now), Limited: times.limited.Read(now),
		Throttled: times.throttled.Read(now), Down: times.down.Read(now),
		StackSamples: t.samples.count, WaitingSamples: t.samples.waits, WaitsIn: t.samples.waitsIn,
	}
	load.Working = load.ElapsedNanos - times.parked.Read(now)
	if t.ChildPid() != 0 {
		load.Working = t.reportedLoad.ChildBusy.Read(now)
	}
	return load
}

// Stats returns the task's statistics. Any goroutine may call it.
func (t *Task) Stats() gale.TaskStats {
	s := gale.TaskStats{Task: int32(t.id), Component: t.component.ID, Restarts: t.restarts.Load(), Metrics: t.metrics.Snapshot()}
	if at := instant.T(t.watermark.Load()); at != 0 {
		s.WatermarkMillis = new(at.Time().UnixMilli())
	}
	s.Opening = t.opening.Load()
	s.AwaitsWatermark = s.WatermarkMillis == nil && t.usesEventTime.Load()
	s.Load, s.Source = t.load(), thriftSource(t.reportedLoad.Partitions.Load())
	addOutputStats(&s, t.out.Stats())
	t.role.addStats(&s)
	return s
}
