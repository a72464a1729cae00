package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	client "github.com/redis/go-redis/v9"

	"github.com/gale/gale/topology"
)

var errClusterDatabase = errors.New("the addresses are those of a cluster, where only database 0 can be used; remove database, or set master if they are sentinels")

// connection sends pipelines to a single server, to a cluster, or to the master that sentinels name. Only one goroutine
// uses it.
type connection struct {
	Server
	task      *topology.Task
	tlsConfig *tls.Config
	// client is nil until it is needed.
	client client.UniversalClient
	// redirected is set if the only configured address has turned out to belong to a cluster.
	redirected bool
}

func (s Server) open(task *topology.Task) (*connection, error) {
	tlsConfig, err := s.TLS.Config(task)
	return &connection{Server: s, task: task, tlsConfig: tlsConfig}, err
}

func (c *connection) connect() error {
	if c.client != nil {
		return nil
	}
	sentinelPassword, err := c.SentinelPassword.Reveal(c.task)
	if err != nil {
		return err
	}
	c.client = client.NewUniversalClient(&client.UniversalOptions{
		Addrs: slices.Clone(c.Addresses), IsClusterMode: c.redirected, MasterName: c.Master, DB: c.Database, TLSConfig: c.tlsConfig,
		SentinelUsername: c.SentinelUser, SentinelPassword: sentinelPassword,
		ReadTimeout: 30 * time.Second, ContextTimeoutEnabled: true, MaxRetries: -1, DisableIdentity: true,
		CredentialsProviderContext: func(context.Context) (string, string, error) {
			password, err := c.Password.Reveal(c.task)
			return c.User, password, err
		},
	})
	return nil
}

// send executes each call that has words, and sets its reply or its error.
func (c *connection) send(ctx context.Context, calls []*call, rowErrs []error) error {
	var indexes []int
	for i, call := range calls {
		if call.words != nil {
			indexes = append(indexes, i)
		}
	}
	if err := c.pipeline(ctx, calls, indexes, rowErrs); err != nil {
		return err
	}
	// A cluster is detected by its first redirection. That needs no permission for CLUSTER commands, and works with a
	// proxy that hides its cluster.
	indexes = slices.DeleteFunc(indexes, func(i int) bool { return !isRedirection(rowErrs[i]) })
	if _, isCluster := c.client.(*client.ClusterClient); len(indexes) > 0 && !isCluster && c.Master == "" {
		if c.Database != 0 {
			return errClusterDatabase
		}
		c.disconnect()
		c.redirected = true
		if err := c.pipeline(ctx, calls, indexes, rowErrs); err != nil {
			for _, i := range indexes {
				rowErrs[i] = err
			}
		}
	}
	if slices.ContainsFunc(rowErrs, isOutage) {
		c.refresh(ctx)
	}
	for i, rowErr := range rowErrs {
		if c.Master != "" && c.SentinelPassword == "" && hasCode(rowErr, "NOAUTH") {
			rowErrs[i] = fmt.Errorf("%w; if the sentinels ask for a password, set sentinel_password", rowErr)
		}
	}
	return nil
}

// pipeline sends the calls with these indexes.
func (c *connection) pipeline(ctx context.Context, calls []*call, indexes []int, rowErrs []error) error {
	if err := c.connect(); err != nil {
		return err
	}
	pipeline, commands := c.client.Pipeline(), make([]*client.Cmd, len(indexes))
	for n, i := range indexes {
		commands[n] = pipeline.Do(ctx, calls[i].words...)
	}
	_, err := pipeline.Exec(ctx)
	// If no connection could be made, the commands may have no errors of their own.
	if err != nil && !slices.ContainsFunc(commands, func(c *client.Cmd) bool { return c.Err() != nil }) {
		return err
	}
	for n, i := range indexes {
		calls[i].reply, err = commands[n].Result()
		rowErrs[i] = classify(err)
	}
	return nil
}

// refresh makes the next pipeline look up the masters again, and read the sentinels' password again.
func (c *connection) refresh(ctx context.Context) {
	if cluster, ok := c.client.(*client.ClusterClient); ok {
		cluster.ReloadState(ctx)
	} else if c.Master != "" {
		c.disconnect()
	}
}

func (c *connection) disconnect() {
	_ = c.Close() // Nothing is in flight.
	c.client = nil
}

func (c *connection) Close() error {
	if c.client == nil {
		return nil
	}
	return c.client.Close()
}
