// Package layouts is the one place that knows both ZooKeeper layouts. [Open] detects the layout of a root, and the
// functions in backup.go copy a root's nodes whichever layout it has.
package layouts

import (
	"context"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/pacemaker"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

// These paths are Storm's.
const (
	stormsRoot     = "/storms"
	nimbusesRoot   = "/nimbuses"
	leaderLockRoot = "/leader-lock"
)

// Open returns the state that s holds. The root's nodes decide its layout. If it has none yet, cfg's dialect does.
func Open(ctx context.Context, s store.Store, cfg conf.Config) (*cluster.State, error) {
	if store.ReadsOnlyKeys(cfg) {
		return cluster.New(s), nil
	}
	names, err := s.Children(ctx, "/")
	has := func(roots ...string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return slices.Contains(names, root[1:]) })
	}
	switch {
	case err != nil:
		return nil, err
	case has(stormsRoot, nimbusesRoot) || !conf.IsJStorm(cfg) && !has(jstormlayout.TasksRoot, jstormlayout.MasterPath):
		return cluster.New(pacemaker.Overlay(s, cfg)), nil
	case !conf.IsJStorm(cfg):
		return nil, fmt.Errorf("%w: %s holds a cluster of JStorm: set %s to %s, or give gale another %s",
			cluster.ErrUnreadable, conf.ZooKeeperRoot.Get(cfg), conf.Dialect.Name, conf.JStormDialect, conf.ZooKeeperRoot.Name)
	}
	return cluster.WithLayout(jstormlayout.New(s, int32(conf.NimbusThriftPort.Get(cfg)))), nil
}
