package nimbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/leader"
)

const (
	// electionWait is how long a call waits for a Nimbus that is about to lead.
	electionWait = 5 * time.Second
	// electionPoll is how often that call checks whether another Nimbus has won.
	electionPoll = 100 * time.Millisecond
	// campaignPause keeps a store that refuses every write from being hammered.
	campaignPause = time.Second
)

// currentLeader holds the leader of this Nimbus's latest term, and lets calls wait for the next.
type currentLeader struct {
	mu      sync.Mutex
	leader  *leader.Leader
	elected chan struct{}
}

func (c *currentLeader) set(l *leader.Leader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leader = l
	if c.elected != nil {
		close(c.elected)
		c.elected = nil
	}
}

// get returns the leader if its term is running, or else a channel that is closed when the next term begins.
func (c *currentLeader) get() (*leader.Leader, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leader != nil && !c.leader.Term.Ended() {
		return c.leader, nil
	}
	if c.elected == nil {
		c.elected = make(chan struct{})
	}
	return nil, c.elected
}

// campaign stands for election again after each term. It fails only on stored state that this daemon cannot use.
func (d *daemon) campaign(ctx context.Context) error {
	for {
		err := d.lead(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, cluster.ErrUnreadable) || errors.Is(err, errStateReplaced) {
			return err
		}
		d.Log.Warn("stepped down", "cause", err)
		select {
		case <-ctx.Done():
		case <-time.After(campaignPause):
		}
	}
}

// lead wins one term and runs it. The election and its fence are described in internal/cluster/store/election.go.
//
// The order matters. The cluster's id is checked first, since a leader removes the blobs that the stored state
// does not name. The mirror is suspended next, so that the former leader can no longer change this disk. Calls
// reach the leader only once it has loaded all state: a supervisor that got an incomplete answer would stop
// workers. Run returns only when no write is under way, so two terms of one daemon never overlap.
func (d *daemon) lead(ctx context.Context) error {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	leading, err := d.awaitLeadership(ctx)
	if err == nil {
		err = d.checkIdentity(leading)
	}
	if err != nil {
		return err
	}
	defer d.mirror.Suspend()()
	l, err := leader.Begin(leading, d.Dependencies)
	if err != nil {
		return err
	}
	d.Log.Info("leading")
	d.current.set(l)
	return l.Run(d.leaderJobs...)
}

// findLeader returns the leader if this Nimbus leads, and else the address of the Nimbus that does. If this Nimbus
// has won but is still loading, or nobody has won, it waits for a while.
func (d *daemon) findLeader(ctx context.Context) (*leader.Leader, cluster.Address, error) {
	l, begun := d.current.get()
	if l != nil {
		return l, d.Self, nil
	}
	ctx, cancel := context.WithTimeout(ctx, electionWait)
	defer cancel()
	var storeErr error
	for ctx.Err() == nil {
		other, err := readShared(ctx, &d.reads, "leader", func(ctx context.Context) (cluster.Address, error) {
			winner, elected, err := d.State.Nimbuses.Leader(ctx)
			if !elected {
				winner = d.Self
			}
			return winner, err
		})
		if other != d.Self {
			return nil, other, nil
		}
		storeErr = cmp.Or(storeErr, err)
		select {
		case <-begun:
		case <-time.After(electionPoll):
		case <-ctx.Done():
		}
		l, begun = d.current.get()
		if l != nil {
			return l, d.Self, nil
		}
	}
	reason := fmt.Sprintf("the Nimbus at %s does not lead yet, and knows of no other leader", d.Self)
	if storeErr != nil {
		reason += "; is ZooKeeper in reach? " + storeErr.Error()
	}
	return nil, cluster.Address{}, &gale.Unavailable{Reason: reason}
}

// readShared makes one read for all concurrent callers. Every supervisor asks at once when the leader changes.
func readShared[T any](ctx context.Context, reads *singleflight.Group, name string, read func(context.Context) (T, error)) (T, error) {
	value, err, _ := reads.Do(name, func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, electionWait)
		defer cancel()
		return read(ctx)
	})
	return value.(T), err
}

// requireLeader fails unless this Nimbus leads and has loaded the cluster's state.
func (d *daemon) requireLeader(ctx context.Context) (*leader.Leader, error) {
	l, other, err := d.findLeader(ctx)
	if err == nil && l == nil {
		err = &gale.Unavailable{Reason: fmt.Sprintf("the Nimbus at %s is not the leader; %s is", d.Self, other)}
	}
	return l, err
}
