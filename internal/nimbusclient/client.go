// Package nimbusclient finds the leading Nimbus and moves files to and from it.
package nimbusclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

const (
	seedTimeout = 10 * time.Second
	// callTimeout is above the longest wait of a long poll.
	callTimeout = 2 * time.Minute
)

// Client is a [thrift.Caller] for whichever Nimbus leads. Calls may overlap.
// One that fails is not repeated, but the next looks for the leader again.
type Client struct {
	seeds []string

	mu     sync.Mutex
	leader *thrift.Client
}

// New returns a client of the cluster that cfg names. It connects on the first call.
func New(cfg conf.Config) *Client {
	return &Client{seeds: Seeds(cfg)}
}

// Seeds returns the addresses, as host:port, at which to look for Nimbus.
func Seeds(cfg conf.Config) []string {
	var seeds []string
	for _, host := range conf.NimbusSeeds.Get(cfg) {
		seeds = append(seeds, net.JoinHostPort(host, strconv.Itoa(conf.NimbusThriftPort.Get(cfg))))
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
	err = leader.Invoke(ctx, method, args, result)
	if mayHaveMoved(err) {
		c.replace(leader, nil)
	}
	return err
}

// mayHaveMoved includes undeclared failures, since Storm has no exception for "not the leader".
func mayHaveMoved(err error) bool {
	return errors.As(err, new(*thrift.ConnectionError)) ||
		errors.As(err, new(*thrift.ApplicationError)) ||
		errors.As(err, new(*gale.Unavailable))
}

func (c *Client) current() *thrift.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leader
}

// replace leaves alone a leader that another call has found meanwhile, and returns the one in use.
func (c *Client) replace(old, next *thrift.Client) *thrift.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	unused := next
	if c.leader == old {
		c.leader, unused = next, old
	}
	if unused != nil {
		unused.Close()
	}
	return c.leader
}

func (c *Client) connect(ctx context.Context) (*thrift.Client, error) {
	if leader := c.current(); leader != nil {
		return leader, nil
	}
	var failures []error
	for _, seed := range c.seeds {
		address, err := askForLeader(ctx, seed)
		if err == nil {
			return c.replace(nil, thrift.NewClient("tcp", address)), nil
		}
		failures = append(failures, err)
	}
	if len(failures) == 0 {
		return nil, fmt.Errorf("%s is empty: list the hosts of Nimbus there", conf.NimbusSeeds.Name)
	}
	return nil, fmt.Errorf("found no Nimbus (is it running? check %s and %s): %w",
		conf.NimbusSeeds.Name, conf.NimbusThriftPort.Name, errors.Join(failures...))
}

func askForLeader(ctx context.Context, seed string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	client := thrift.NewClient("tcp", seed)
	defer client.Close()
	leader, err := storm.GetLeader.Call(ctx, client, thrift.Void{})
	if failure, ok := errors.AsType[*thrift.ApplicationError](err); ok && failure.Kind == thrift.UnknownMethod {
		// Before Storm 1.0 a cluster had only one Nimbus.
		return seed, nil
	}
	return net.JoinHostPort(leader.Host, strconv.Itoa(int(leader.Port))), err
}

// Close closes the client's connections.
func (c *Client) Close() {
	c.replace(c.current(), nil)
}
