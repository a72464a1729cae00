package nimbusclient

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

const lookupTimeout = 5 * time.Second

// JStormMaster returns the address at which JStorm's clients would find the leader.
func JStormMaster(ctx context.Context, cfg conf.Config) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	nodes, err := store.Open(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return "", fmt.Errorf("ZooKeeper, which names the Nimbus of a JStorm cluster, does not answer (check %s): %w", conf.ZooKeeperServers.Name, err)
	}
	defer nodes.Close()
	address, err := jstormlayout.Master(ctx, nodes)
	if err == nil && address == "" {
		err = fmt.Errorf("found no Nimbus (is it running?): ZooKeeper has no %s%s", conf.ZooKeeperRoot.Get(cfg), jstormlayout.MasterPath)
	}
	return address, err
}

// locate returns the addresses at which to ask for the leader. A JStorm cluster has no seeds, and its leader is
// named in ZooKeeper.
func (c *Client) locate(ctx context.Context) (_ []string, lookupErr error) {
	if !conf.IsJStorm(c.cfg) || conf.EmbeddedStore.Get(c.cfg) != "" {
		return c.seeds, nil
	}
	master, err := JStormMaster(ctx, c.cfg)
	if err != nil {
		return c.Addresses(), err
	}
	return []string{master}, nil
}

// Addresses returns the addresses at which a Nimbus may listen: the seeds, and on a JStorm cluster the last known
// leader.
func (c *Client) Addresses() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !conf.IsJStorm(c.cfg) || c.leader == nil {
		return c.seeds
	}
	return append(slices.Clone(c.seeds), c.leader.address)
}
