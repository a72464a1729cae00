package running

import (
	"fmt"
	"sync"
	"time"

	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/task"
)

const (
	// A task's stack is taken once it has worked for stuckAfter without progress, and again after each stackInterval.
	// Taking one pauses the whole process for a moment.
	stuckAfter, stackInterval = 2 * time.Second, 10 * time.Second
	// maxStacks bounds the stacks in one report, in case hundreds of tasks hang alike.
	maxStacks = 16
)

// stuckTasks adds to the statistics the stack of each task that works and makes no progress.
type stuckTasks struct {
	mu    sync.Mutex
	tasks map[int32]*stuckTask
}

type stuckTask struct {
	// counts have not changed since the task's working time was workedBefore.
	counts       stats.Counts
	workedBefore time.Duration
	takenAt      time.Time
	stack        stack
}

func (s *stuckTasks) addStacks(tasks []*task.Task, all []gale.TaskStats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks == nil {
		s.tasks = map[int32]*stuckTask{}
	}
	stacks, shown := sync.OnceValue(stacksByTask), 0
	for i, t := range tasks {
		now := &all[i]
		counts, worked := stats.CountsOf(*now), time.Duration(now.Load.Working-now.Load.Blocked)
		if !t.Component().IsSpout() {
			counts.Emitted = 0 // A call that never returns may still emit.
		}
		known := s.tasks[now.Task]
		// A spout may wait for input in Next, but not while its tuples wait for their acks.
		mayWait := t.Component().IsSpout() && !now.OutsideNext && now.Unacked == 0
		if known == nil || known.counts != counts || mayWait || t.Parked() && t.ChildPid() == 0 {
			s.tasks[now.Task] = &stuckTask{counts: counts, workedBefore: worked}
			continue
		}
		if worked-known.workedBefore < stuckAfter || shown == maxStacks {
			continue
		}
		if pid := t.ChildPid(); pid != 0 {
			now.StuckIn = fmt.Sprint("its child process ", pid)
			continue
		}
		if time.Since(known.takenAt) >= stackInterval {
			known.takenAt, known.stack = time.Now(), taskGoroutineStack(stacks()[t.ID()])
		}
		if len(known.stack) > 0 {
			now.Stack, now.StuckIn = known.stack.String(), known.stack.lastCall()
			shown++
		}
	}
}

func taskGoroutineStack(stacks []stack) stack {
	for _, s := range stacks {
		if s.isTaskGoroutine() {
			return s
		}
	}
	return nil
}
