// Package notifier tells the class in nimbus.topology.action.notifier.plugin.class what happens to topologies.
package notifier

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	maxQueued = 10_000
	// flushTimeout is how long a Nimbus that stops goes on delivering.
	flushTimeout = 5 * time.Second
)

var retryBackoff = backoff.Exponential{Min: 100 * time.Millisecond, Max: 2 * time.Second}

// actions has Storm's name for the action that leads to each status.
var actions = map[storm.TopologyStatus]string{storm.Active: "activate", storm.Inactive: "deactivate", storm.Rebalancing: "rebalance", storm.Killed: "killTopology"}

// A Queue delivers notifications in order and in the background, so that a slow class delays no call of Nimbus. A nil
// Queue drops them.
type Queue struct {
	host   *plugins.Host
	log    *slog.Logger
	queued chan notification
}

type notification struct {
	caller       auth.Caller
	name, action string
}

// New returns nil if the host has no notifier.
func New(host *plugins.Host, log *slog.Logger) *Queue {
	if !host.Has(conf.NotifierPlugin) {
		return nil
	}
	return &Queue{host, log, make(chan notification, maxQueued)}
}

// Submitted reports a new topology. Storm follows the submit with an activation, whatever the initial status.
func (q *Queue) Submitted(caller auth.Caller, name string) {
	q.add(notification{caller, name, "submitTopology"})
	q.StatusSet(caller, name, storm.Active)
}

// StatusSet reports the action that has given a topology this status.
func (q *Queue) StatusSet(caller auth.Caller, name string, status storm.TopologyStatus) {
	q.add(notification{caller, name, actions[status]})
}

func (q *Queue) add(n notification) {
	if q == nil {
		return
	}
	select {
	case q.queued <- n:
	default:
		q.logLoss(n, errors.New("too many notifications are waiting"))
	}
}

func (q *Queue) logLoss(n notification, cause error) {
	q.log.Error("the action notifier has missed an action", "topology", n.name, "action", n.action, "principal", n.caller.Principal, "error", cause)
}

// Run delivers until ctx ends, and then for a few seconds more if notifications are waiting.
func (q *Queue) Run(ctx context.Context) {
	if q == nil {
		return
	}
	flushing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		backoff.Sleep(flushing, flushTimeout)
		cancel()
	})()
	for ctx.Err() == nil || len(q.queued) > 0 {
		select {
		case n := <-q.queued:
			q.deliver(flushing, n)
		case <-ctx.Done():
		}
	}
}

// deliver waits for a JVM that is down. It does not repeat a call that the class has failed, as that may have had
// its effect.
func (q *Queue) deliver(ctx context.Context, n notification) {
	err := ctx.Err()
	for retry := 0; ctx.Err() == nil; retry++ {
		err = q.host.Notify(auth.WithCaller(ctx, n.caller), n.name, n.action)
		if !errors.As(err, new(*plugins.UnavailableError)) || !retryBackoff.Wait(ctx, retry) {
			break
		}
	}
	if err != nil {
		q.logLoss(n, err)
	}
}
