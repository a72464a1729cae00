package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// stateMarkerFile exists in ZooKeeper's directory once the cluster's state lives there.
const stateMarkerFile = "holds-state"

// withZooKeeper starts a real ZooKeeper if this host has Java and an install, and returns a configuration that uses
// it in place of the embedded store. Stock workers need ZooKeeper.
//
// Once the state has moved, a ZooKeeper that cannot start is an error. Falling back on an empty embedded store would
// hide every topology.
func withZooKeeper(ctx context.Context, embedded conf.Config) (_ conf.Config, stop func(), err error) {
	dir := filepath.Join(conf.StormLocalDir.Get(embedded), "zookeeper")
	marker := filepath.Join(dir, stateMarkerFile)
	_, statErr := os.Stat(marker)
	stateMoved := statErr == nil
	var server *runtimes.ZooKeeper
	install, found := newestInstall(embedded)
	if found {
		server, err = runtimes.StartZooKeeper(ctx, install, loopback, dir)
	}
	switch {
	case !found && stateMoved:
		return nil, nil, fmt.Errorf("this cluster's state is in %s, which needs Java and an install that gale runtime list shows: "+
			"set JAVA_HOME and STORM_HOME as before, or start another cluster with --dir", dir)
	case err != nil && (stateMoved || ctx.Err() != nil):
		return nil, nil, err
	case err != nil:
		slog.Warn("Trident and stock workers cannot run here", "error", err)
		fallthrough
	case !found:
		return embedded, func() {}, nil
	}
	cfg := conf.Merge(embedded, conf.Config{
		conf.EmbeddedStore.Name:    nil,
		conf.ZooKeeperServers.Name: []any{loopback},
		conf.ZooKeeperPort.Name:    int64(server.Port),
		// After kill -9, the next start must wait this long for the old leader's session to expire.
		conf.ZooKeeperSessionTimeout.Name: int64(6000),
		"transactional.zookeeper.servers": nil,
		"transactional.zookeeper.port":    nil,
	})
	if !stateMoved {
		if err := moveState(ctx, embedded, cfg, marker); err != nil {
			server.Stop()
			return nil, nil, err
		}
	}
	return cfg, server.Stop, nil
}

// newestInstall returns the install whose ZooKeeper to run. It prefers the newest Storm, because all clients can use
// that one's server.
func newestInstall(cfg conf.Config) (jvm.Install, bool) {
	usable := slices.DeleteFunc(jvm.Installs(cfg), func(install jvm.Install) bool {
		_, err := exec.LookPath(install.Java)
		return err != nil || jvm.Before(install.Runtime, 1)
	})
	if len(usable) == 0 {
		return jvm.Install{}, false
	}
	return slices.MaxFunc(usable, func(a, b jvm.Install) int {
		return cmp.Or(cmp.Compare(jvm.Family(a.Runtime), jvm.Family(b.Runtime)), slices.Compare(jvm.Numbers(a.Runtime), jvm.Numbers(b.Runtime)))
	}), true
}

// moveState copies the state of earlier runs from the embedded store to ZooKeeper. The marker is written after the
// copy, so a move that is cut short starts again from the embedded store.
func moveState(ctx context.Context, embedded, cfg conf.Config, marker string) error {
	file := conf.EmbeddedStore.Get(embedded)
	if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
		return os.WriteFile(marker, nil, 0o644)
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
	nodes, err := layouts.DurableNodes(ctx, from)
	if err == nil {
		err = layouts.PutNodes(ctx, to, nodes)
	}
	if err == nil {
		err = os.WriteFile(marker, nil, 0o644)
	}
	if err == nil {
		err = os.Rename(file, file+".moved")
	}
	return err
}
