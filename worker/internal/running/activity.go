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
	// A task that takes less than this for a tuple waits for nothing outside.
	minSlowTuple = 2 * time.Microsecond
	// maxThreads bounds one look at a child.
	maxThreads = 256
)

// activitySampler tells tasks that compute from those that wait. CPU time cannot: Go
// keeps none for a goroutine, and on a crowded host both kinds get little.
type activitySampler struct {
	mu     sync.Mutex
	at     time.Time
	before []gale.TaskStats
}

// sample looks at the tasks that have been slow and busy since the last call. Mostly there are none.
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

func isSlowAndBusy(before, now gale.TaskStats) bool {
	busy := now.Load.Working - now.Load.Blocked - before.Load.Working + before.Load.Blocked
	var executed int64
	for i, in := range now.Inputs {
		executed += in.Executed - before.Inputs[i].Executed
	}
	return len(now.Inputs) > 0 && 2*busy > now.Load.Clock-before.Load.Clock && busy > executed*int64(minSlowTuple)
}

// sampleChild sees nothing where there is no /proc.
func sampleChild(t *task.Task) {
	if runs, seen := isRunnable(t.ChildPid()); runs {
		t.RecordSample("")
	} else if seen {
		t.RecordSample("its child process")
	}
}

// isRunnable asks all threads of a process and of its descendants, since the first may be a launcher that only waits.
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
