package running

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/task"
)

const (
	sampleInterval = 500 * time.Millisecond
	// A task that takes less than minSlowTuple for a tuple cannot be waiting for another system.
	minSlowTuple = 2 * time.Microsecond
	// maxThreads bounds the threads that one sample of a child reads.
	maxThreads = 256
)

// activitySampler tells the tasks that compute from those that wait, by sampling their stacks or child processes. CPU
// time cannot tell them apart: Go keeps none for a goroutine, and on a crowded host both kinds get little.
type activitySampler struct {
	mu     sync.Mutex
	at     time.Time
	before []gale.TaskStats
}

// sample samples the bolts that have been slow and busy since the last call. Mostly there are none.
func (o *activitySampler) sample(tasks []*task.Task, stats []gale.TaskStats) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.at) < sampleInterval {
		return
	}
	stacks := sync.OnceValue(stacksByTask)
	for i, before := range o.before {
		switch t := tasks[i]; {
		case !isSlowAndBusy(before, stats[i]):
		case t.ChildPid() != 0:
			sampleChild(t)
		default:
			sampleStacks(t, stacks()[t.ID()])
		}
	}
	o.at, o.before = time.Now(), stats
}

// isSlowAndBusy reports whether a bolt has worked for over half of the time between two reports, and for over
// minSlowTuple on each tuple.
func isSlowAndBusy(before, now gale.TaskStats) bool {
	busy := now.Load.Working - now.Load.Blocked - before.Load.Working + before.Load.Blocked
	var executed int64
	for i, in := range now.Inputs {
		executed += in.Executed - before.Inputs[i].Executed
	}
	return len(now.Inputs) > 0 && 2*busy > now.Load.ElapsedNanos-before.Load.ElapsedNanos && busy > executed*int64(minSlowTuple)
}

// sampleChild records nothing on a system without /proc.
func sampleChild(t *task.Task) {
	if runs, seen := isRunnable(t.ChildPid()); runs {
		t.RecordSample("")
	} else if seen {
		t.RecordSample("its child process")
	}
}

// isRunnable reports whether any thread of a process or of its descendants is runnable, and whether any was found.
// The process itself may be a launcher that only waits.
func isRunnable(pid int) (runs, seen bool) {
	threadsOf := func(pid string) []string {
		threads, _ := filepath.Glob("/proc/" + pid + "/task/*") // The pattern is valid.
		return threads
	}
	threads := threadsOf(strconv.Itoa(pid))
	for i := 0; i < min(len(threads), maxThreads); i++ {
		stat, _ := os.ReadFile(threads[i] + "/stat")
		if bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" R")) {
			return true, true
		}
		children, _ := os.ReadFile(threads[i] + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			threads = append(threads, threadsOf(child)...)
		}
	}
	return false, len(threads) > 0
}

// sampleStacks takes the stacks of a task's goroutine and of those that it has started. The task counts as computing
// if any of them is.
func sampleStacks(t *task.Task, stacks []stack) {
	waitsIn := ""
	for _, s := range stacks {
		switch {
		case s.isBackpressured(), s.isParked():
			return // This is not its working time.
		case !s.isWaiting():
			t.RecordSample("")
			return
		case s.isTaskGoroutine():
			waitsIn = s.lastCall()
		}
	}
	if waitsIn != "" {
		t.RecordSample(waitsIn)
	}
}
