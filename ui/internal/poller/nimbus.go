package poller

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// After a failed call, the client looks for the leader again. So these time-outs bound how long the UI waits for a
// Nimbus that hangs and has been replaced.
const (
	summaryTimeout = 10 * time.Second
	callTimeout    = 30 * time.Second
)

// timedCaller makes the calls of a poll, one at a time, and notices those that stall. It limits the time of each call
// and not of the whole poll, which takes long in a large cluster.
type timedCaller struct {
	nimbus       thrift.Caller
	setAnswerDue func(answerAt time.Time)
	// stalled says that some call took longer than stallAfter.
	stalled bool
}

func (c *timedCaller) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	timeout, begun := callTimeout, time.Now()
	if method.Name == storm.GetClusterInfo.Name {
		timeout = summaryTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c.setAnswerDue(begun)
	err := c.nimbus.Invoke(ctx, method, args, result)
	c.stalled = c.stalled || time.Since(begun) > stallAfter
	return err
}

type callerFunc func(ctx context.Context, method thrift.Signature, args, result any) error

func (f callerFunc) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	return f(ctx, method, args, result)
}

// RefreshAfterActions wraps nimbus so that each activate, deactivate, rebalance and kill is followed by a poll. The
// page then shows the effect at once.
func (m *Poller) RefreshAfterActions(nimbus thrift.Caller) thrift.Caller {
	return callerFunc(func(ctx context.Context, method thrift.Signature, args, result any) error {
		if err := nimbus.Invoke(ctx, method, args, result); err != nil {
			return err
		}
		switch method.Name {
		case storm.Activate.Name, storm.Deactivate.Name, storm.Rebalance.Name, storm.KillTopologyWithOpts.Name:
			m.refresh(ctx)
		}
		return nil
	})
}

// LastKnown returns a stand-in for Nimbus that answers with the cluster's summary from the last poll, and refuses all
// other calls.
func (m *Poller) LastKnown() thrift.Caller {
	return callerFunc(func(_ context.Context, method thrift.Signature, _, result any) error {
		summary, wanted := result.(*storm.ClusterSummary)
		if !wanted {
			return fmt.Errorf("the result of %s is not kept", method.Name)
		}
		s := m.State()
		if s.Time.IsZero() {
			return web.Errorf(http.StatusServiceUnavailable, "%v", s.Err)
		}
		*summary = s.Cluster
		return nil
	})
}
