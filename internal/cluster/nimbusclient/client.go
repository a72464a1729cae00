// Package nimbusclient finds the leading Nimbus, and uploads and downloads files. Start at [Client].
package nimbusclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	seedTimeout = 10 * time.Second
	// callTimeout is above the longest wait of a long poll.
	callTimeout = 2 * time.Minute
)

// Client is a [thrift.Caller] for whichever Nimbus leads. It is safe for concurrent use. A call that fails is not
// repeated, but the next call looks for the leader again.
type Client struct {
	cfg    conf.Config
	seeds  []string
	dialer thriftauth.Dialer

	mu     sync.Mutex
	leader *leader
	// stale says that a call to leader has failed since it was found.
	stale bool
}

type leader struct {
	*thrift.Client
	address string
	// current ends when another Nimbus is found to lead. That frees the long polls to a host that has died without
	// closing its connections.
	current context.Context
	replace context.CancelFunc
}

// New returns a client of the cluster that cfg names. It connects on the first call.
func New(cfg conf.Config) *Client {
	return &Client{cfg: cfg, seeds: Seeds(cfg), dialer: thriftauth.NewNimbusDialer(cfg)}
}

// Seeds returns the addresses, as host:port, at which to look for Nimbus.
func Seeds(cfg conf.Config) []string {
	var seeds []string
	for _, host := range conf.NimbusSeeds.Get(cfg) {
		seeds = append(seeds, thriftauth.NewNimbusDialer(cfg).Address(host, int32(conf.NimbusThriftPort.Get(cfg)), 0))
	}
	return seeds
}

// Invoke implements [thrift.Caller].
func (c *Client) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	leader, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(leader.current, cancel)()
	err = leader.Invoke(ctx, method, args, result)
	if mayHaveMoved(err) {
		c.mu.Lock()
		c.stale = c.stale || c.leader == leader
		c.mu.Unlock()
	}
	return err
}

// Leader returns the Nimbus that leads.
func (c *Client) Leader(ctx context.Context) (storm.NimbusSummary, error) {
	return storm.GetLeader.Call(ctx, c, thrift.Void{})
}

// mayHaveMoved reports whether an error may mean that another Nimbus leads. That includes undeclared failures,
// since Storm has no exception for "not the leader".
func mayHaveMoved(err error) bool {
	return errors.As(err, new(*thrift.ConnectionError)) ||
		errors.As(err, new(*thrift.ApplicationError)) ||
		errors.As(err, new(*gale.Unavailable))
}

func (c *Client) connect(ctx context.Context) (*leader, error) {
	c.mu.Lock()
	known, stale := c.leader, c.stale
	c.mu.Unlock()
	if known != nil && !stale {
		return known, nil
	}
	address, err := c.findLeader(ctx)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.stale = false
	if old := c.leader; old != nil {
		if old.address == address {
			return old, nil
		}
		old.replace()
		old.Close()
	}
	c.leader = &leader{Client: c.dialer.Dial(address), address: address}
	c.leader.current, c.leader.replace = context.WithCancel(context.Background())
	return c.leader, nil
}

// findLeader asks all seeds at once, so that a host that hangs delays nothing.
func (c *Client) findLeader(ctx context.Context) (string, error) {
	seeds, lookupErr := c.locate(ctx)
	if len(seeds) == 0 {
		return "", fmt.Errorf("%s is empty: list the hosts of Nimbus there", conf.NimbusSeeds.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	found, failures := make(chan string, len(seeds)), make([]error, len(seeds))
	var asking sync.WaitGroup
	for i, seed := range seeds {
		asking.Go(func() {
			var address string
			address, failures[i] = c.askForLeader(ctx, seed)
			if failures[i] == nil {
				found <- address
				cancel()
			}
		})
	}
	asking.Wait()
	if len(found) > 0 {
		return <-found, nil
	}
	for _, failure := range failures {
		if errors.As(failure, new(*storm.AuthorizationException)) || errors.As(failure, new(*thriftauth.LoginError)) {
			return "", failure
		}
	}
	if lookupErr != nil {
		return "", lookupErr
	}
	return "", fmt.Errorf("found no Nimbus (is it running? check %s and %s): %w",
		conf.NimbusSeeds.Name, conf.NimbusThriftPort.Name, errors.Join(failures...))
}

func (c *Client) askForLeader(ctx context.Context, seed string) (string, error) {
	client := c.dialer.Dial(seed)
	defer client.Close()
	leader, err := storm.GetLeader.Call(ctx, client, thrift.Void{})
	if IsUnknown(err) {
		// Before Storm 1.0 a cluster had only one Nimbus.
		return seed, nil
	}
	return c.dialer.Address(leader.Host, leader.Port, leader.TLSPort), err
}

// Close closes the client's connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leader != nil {
		c.leader.Close()
		c.leader = nil
	}
}
