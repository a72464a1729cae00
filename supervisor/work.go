package supervisor

import (
	"context"
	"runtime"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/slot"
)

var nimbusBackoff = backoff.Exponential{Min: 10 * time.Millisecond, Max: time.Second}

const (
	longPoll    = 10 * time.Second
	callTimeout = 5 * time.Second
)

// followNimbus gives the slots their work until ctx ends. Without an answer, they keep what they have.
func (n *node) followNimbus(ctx, life context.Context) {
	var known int64
	for failures := 0; ctx.Err() == nil; {
		work, err := n.awaitWork(ctx, known)
		if err != nil {
			if nimbusBackoff.Wait(ctx, failures) && !nimbusBackoff.AtMax(failures) && nimbusBackoff.AtMax(failures+1) {
				n.log.Warn("Nimbus does not answer; the workers run on", "error", err)
			}
			failures++
			continue
		}
		if nimbusBackoff.AtMax(failures) {
			n.log.Info("Nimbus answers again")
		}
		failures = 0
		if work.Digest != known {
			known = work.Digest
			n.inherit(life, work.Topologies)
			n.want(life, work.Topologies)
			if err := n.code.Keep(work.Topologies); err != nil {
				n.log.Warn("cannot delete unused code", "error", err)
			}
		}
	}
}

// awaitWork is one long poll. A push cuts it short, and asks afresh.
func (n *node) awaitWork(ctx context.Context, known int64) (gale.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll+callTimeout)
	defer cancel()
	poll, interrupt := context.WithCancel(ctx)
	defer interrupt()
	go func() {
		select {
		case <-n.pushed:
			interrupt()
		case <-poll.Done():
		}
	}()
	work, err := gale.AwaitWork.Call(poll, n.nimbus, gale.AwaitWorkArgs{
		Node: n.id, Known: known, WaitMillis: int32(longPoll.Milliseconds()), Cores: int32(runtime.NumCPU()), ClockMillis: time.Now().UnixMilli(),
	})
	if err != nil && poll.Err() != nil && ctx.Err() == nil {
		return gale.AwaitWork.Call(ctx, n.nimbus, gale.AwaitWorkArgs{Node: n.id})
	}
	return work, err
}

// order is the work of one slot.
type order struct {
	Work  gale.TopologyWork `json:"work"`
	Port  int32             `json:"port"`
	Since int64             `json:"since"`
}

func (o order) job() slot.Job { return slot.Job{TopologyID: o.Work.ID, Since: o.Since} }

func (o order) workerID() gale.WorkerID {
	return gale.WorkerID{TopologyID: o.Work.ID, Port: o.Port, Since: o.Since}
}

func (o order) controls() workerlink.Controls { return workerlink.ControlsOf(o.Work, o.Port) }

func (o order) executors(node string) []model.Executor { return o.slot(node).Executors }

func (o order) slot(node string) gale.Slot {
	for _, s := range o.Work.Directive.Assignment.Slots {
		if s.Node == node && s.Port == o.Port {
			return s
		}
	}
	return gale.Slot{}
}

// want replaces the orders of all slots. New runners last until life ends.
func (n *node) want(life context.Context, topologies []gale.TopologyWork) {
	orders := map[int32]order{}
	for _, work := range topologies {
		for _, s := range work.Directive.Assignment.Slots {
			if s.Node == n.id {
				orders[s.Port] = order{work.For(s), s.Port, s.Since}
				n.startRunner(life, s.Port, nil)
			}
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for port, r := range n.runners {
		r.wanted = orders[port]
		r.machine.Want(r.wanted.job())
		wake(r.changed)
	}
}
