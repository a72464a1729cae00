package task

import (
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	maxErrorBytes = 16 << 10
	// maxLogged errors in an interval keep a bolt that fails every tuple from filling the disk.
	maxLogged = 100
)

// errorReporter logs a task's errors, and passes on the first few of each interval.
type errorReporter struct {
	task     *Task
	limit    int
	interval time.Duration

	mu    sync.Mutex
	since time.Time
	count int
}

func newErrorReporter(t *Task) *errorReporter {
	return &errorReporter{
		task:     t,
		limit:    conf.TopologyMaxErrorReportPerInterval.Get(t.conf),
		interval: conf.TopologyErrorThrottleIntervalSecs.Duration(t.conf),
	}
}

func (r *errorReporter) report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, t := time.Now(), r.task
	if now.Sub(r.since) >= r.interval {
		r.since, r.count = now, 0
	}
	r.count++
	if logged := max(r.limit, maxLogged); r.count > logged {
		if r.count == logged+1 {
			t.log.Warn("too many errors: no more are logged in this interval", "interval", r.interval)
		}
		return
	}
	message := err.Error()
	message = strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "\uFFFD")
	t.log.Error(message)
	if r.count <= r.limit {
		t.env.Report(gale.TaskError{Component: t.component.ID, Task: int32(t.id), TimeSecs: now.Unix(), Message: message})
	}
}
