package daemon

import (
	"context"
	"log/slog"
	"runtime"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift/gale"
)

var nimbusBackoff = backoff.Exponential{Min: 10 * time.Millisecond, Max: time.Second}

const (
	// longPoll is how long Nimbus may hold a poll open while nothing changes.
	longPoll = 10 * time.Second
	// pollMargin is the further time that its answer may take.
	pollMargin = 5 * time.Second
)

// An assignmentPoller long-polls Nimbus for the topologies that are assigned to this host.
type assignmentPoller struct {
	nodeID string
	nimbus *nimbusclient.Client
	log    *slog.Logger
	pushed chan struct{}
}

func newAssignmentPoller(nodeID string, nimbus *nimbusclient.Client, log *slog.Logger) *assignmentPoller {
	return &assignmentPoller{nodeID: nodeID, nimbus: nimbus, log: log, pushed: make(chan struct{}, 1)}
}

// run calls apply with the complete list whenever it changes, until ctx ends.
// While Nimbus does not answer, apply is not called, and so the slots keep what they have.
func (p *assignmentPoller) run(ctx context.Context, apply func([]gale.TopologyWork)) {
	var knownDigest int64
	for failures := 0; ctx.Err() == nil; {
		work, err := p.poll(ctx, knownDigest)
		if err != nil {
			// An outage is logged once, when the back-off reaches its maximum.
			if nimbusBackoff.Wait(ctx, failures) && !nimbusBackoff.AtMax(failures) && nimbusBackoff.AtMax(failures+1) {
				p.log.Warn("Nimbus does not answer; running workers go on, and no new work starts", "error", err)
			}
			failures++
			continue
		}
		if nimbusBackoff.AtMax(failures) {
			p.log.Info("Nimbus answers again")
		}
		failures = 0
		if work.Digest != knownDigest {
			knownDigest = work.Digest
			apply(work.Topologies)
		}
	}
}

// pollNow interrupts the current long poll, and makes the poller ask for the complete list at once.
func (p *assignmentPoller) pollNow() {
	select {
	case p.pushed <- struct{}{}:
	default:
	}
}

// poll returns the assigned work once its digest differs from the known one, or after longPoll.
func (p *assignmentPoller) poll(ctx context.Context, knownDigest int64) (gale.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll+pollMargin)
	defer cancel()
	call, interrupt := context.WithCancel(ctx)
	defer interrupt()
	go func() {
		select {
		case <-p.pushed:
			interrupt()
		case <-call.Done():
		}
	}()
	work, err := gale.AwaitWork.Call(call, p.nimbus, gale.AwaitWorkArgs{
		Node: p.nodeID, Known: knownDigest, WaitMillis: int32(longPoll.Milliseconds()), Cores: int32(runtime.NumCPU()), ClockMillis: time.Now().UnixMilli(),
	})
	if err != nil && call.Err() != nil && ctx.Err() == nil {
		return gale.AwaitWork.Call(ctx, p.nimbus, gale.AwaitWorkArgs{Node: p.nodeID})
	}
	return work, err
}
