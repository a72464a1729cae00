package dev

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gale/gale/cmd/gale/internal/runtimes"
	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/jvm"
)

// withZooKeeper puts a real ZooKeeper, which stock workers need, in place of the embedded store, if the host has an install.
func withZooKeeper(ctx context.Context, embedded conf.Config) (_ conf.Config, stop func(), _ error) {
	installs := jvm.Installs(embedded)
	// The newest Storm has the server that all clients can use.
	slices.SortStableFunc(installs, func(a, b jvm.Install) int {
		return cmp.Or(cmp.Compare(jvm.Family(b.Runtime), jvm.Family(a.Runtime)), slices.Compare(jvm.Numbers(b.Runtime), jvm.Numbers(a.Runtime)))
	})
	for _, install := range installs {
		if _, err := exec.LookPath(install.Java); err != nil {
			continue
		}
		server, err := runtimes.StartZooKeeper(ctx, install, loopback, filepath.Join(conf.StormLocalDir.Get(embedded), "zookeeper"))
		if err != nil {
			return nil, nil, err
		}
		cfg := conf.Merge(embedded, conf.Config{
			conf.EmbeddedStore.Name:    nil,
			conf.ZooKeeperServers.Name: []any{loopback},
			conf.ZooKeeperPort.Name:    int64(server.Port),
			// After a kill, the next start waits so long for the last leader.
			conf.ZooKeeperSessionTimeout.Name: int64(6000),
			"transactional.zookeeper.servers": nil,
			"transactional.zookeeper.port":    nil,
		})
		if err := moveState(ctx, embedded, cfg); err != nil {
			server.Stop()
			return nil, nil, err
		}
		return cfg, server.Stop, nil
	}
	return embedded, func() {}, nil
}

// moveState keeps the topologies of runs that had no ZooKeeper.
func moveState(ctx context.Context, embedded, cfg conf.Config) error {
	file := conf.EmbeddedStore.Get(embedded)
	if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	from, err := store.Open(ctx, embedded, slog.Default())
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := store.Open(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer to.Close()
	if cluster.RequireVacant(ctx, to) != nil {
		return nil //nolint:nilerr // Both have a past, and ZooKeeper's counts.
	}
	nodes, err := cluster.LastingNodes(ctx, from)
	if err == nil {
		err = cluster.PutNodes(ctx, to, nodes)
	}
	if err == nil {
		err = os.Rename(file, file+".moved")
	}
	return err
}
