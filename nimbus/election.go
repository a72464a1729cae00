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
	// electionPoll paces that call's looks for another winner.
	electionPoll = 100 * time.Millisecond
	// campaignPause keeps a store that refuses every write from being hammered.
	campaignPause = time.Second
)

// An currentLeader holds the latest term.
type currentLeader struct {
	mu      sync.Mutex
	leader  *leader.Leader
	elected chan struct{}
}

func (o *currentLeader) set(l *leader.Leader) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.leader = l
	if o.elected != nil {
		close(o.elected)
		o.elected = nil
	}
}

// get returns the running term, or else a channel that is closed when one begins.
func (o *currentLeader) get() (*leader.Leader, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.leader != nil && !o.leader.Term.Ended() {
		return o.leader, nil
	}
	if o.elected == nil {
		o.elected = make(chan struct{})
	}
	return nil, o.elected
}

// campaign stands for election again after each term.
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

// findLeader returns the running term if this Nimbus leads, and else the address of the one that does.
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

// readShared makes one read for all who ask at once, as every supervisor does when the leader changes.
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
