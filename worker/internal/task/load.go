package task

import (
	"sync"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/thrift/gale"
)

// times say why a task's goroutine was parked. parked includes the others.
type times struct {
	born                                      int64
	parked, blocked, limited, throttled, down flow.Stopwatch
}

// looks are what was seen of a working task from outside.
type looks struct {
	mu           sync.Mutex
	count, waits int64
	waitsIn      string
}

// parkFor is park, with its time put down to a reason.
func (t *Task) parkFor(reason *flow.Stopwatch, finished bool) {
	reason.Start(flow.Now())
	t.park(finished)
	reason.Stop(flow.Now())
}

// Seen notes one look at the working task. waitsIn is empty if it was computing.
func (t *Task) Seen(waitsIn string) {
	t.looks.mu.Lock()
	defer t.looks.mu.Unlock()
	t.looks.count++
	if waitsIn != "" {
		t.looks.waits, t.looks.waitsIn = t.looks.waits+1, waitsIn
	}
}

// ID returns the task's number.
func (t *Task) ID() int { return t.id }

// Parked reports whether the task's goroutine waits for something to do.
func (t *Task) Parked() bool { return t.times.parked.Running() }

// ChildPid returns the process of a shell bolt, or 0.
func (t *Task) ChildPid() int { return int(t.vitals.ChildPid.Load()) }

func (t *Task) load() *gale.TaskLoad {
	t.looks.mu.Lock()
	defer t.looks.mu.Unlock()
	now, times := flow.Now(), &t.times
	load := &gale.TaskLoad{
		Clock: now - times.born, Blocked: times.blocked.Read(now), Limited: times.limited.Read(now),
		Throttled: times.throttled.Read(now), Down: times.down.Read(now),
		Looks: t.looks.count, Waits: t.looks.waits, WaitsIn: t.looks.waitsIn,
	}
	load.Working = load.Clock - times.parked.Read(now)
	if t.ChildPid() != 0 {
		load.Working = t.vitals.ChildBusy.Read(now)
	}
	return load
}
