package task

import (
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	maxErrorBytes = 16 << 10
	// maxLogged errors in an interval keep a bolt that fails every tuple from filling the disk.
	maxLogged = 100
)

// ErrorReporter logs a task's errors, and passes on the first few of each interval.
type ErrorReporter struct {
	env       *Env
	component string
	task      int
	log       *slog.Logger
	limit     int
	interval  time.Duration

	mu    sync.Mutex
	since time.Time
	count int
}

// NewErrorReporter returns the reporter of one task.
func NewErrorReporter(env *Env, c *flow.Component, task int, log *slog.Logger) *ErrorReporter {
	cfg := env.confOf(c)
	return &ErrorReporter{
		env: env, component: c.ID, task: task, log: log,
		limit:    conf.TopologyMaxErrorReportPerInterval.Get(cfg),
		interval: conf.TopologyErrorThrottleIntervalSecs.Duration(cfg),
	}
}

// Report takes an error. Any goroutine may call it.
func (r *ErrorReporter) Report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.since) >= r.interval {
		r.since, r.count = now, 0
	}
	r.count++
	if logged := max(r.limit, maxLogged); r.count > logged {
		if r.count == logged+1 {
			r.log.Warn("too many errors: no more are logged in this interval", "interval", r.interval)
		}
		return
	}
	message := err.Error()
	message = strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "\uFFFD")
	r.log.Error(message)
	if r.count <= r.limit {
		r.env.Report(gale.TaskError{Component: r.component, Task: int32(r.task), TimeSecs: now.Unix(), Message: message})
	}
}
