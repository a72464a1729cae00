package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

// JStormMaster holds host:port of the JStorm service of the Nimbus that leads.
const JStormMaster = "/nimbus_master"

// asideRoot holds the nodes of Storm's layout in a root that has JStorm's.
const asideRoot = "/gale/storm"

// Open returns the state that s holds. A root has one layout: that of its nodes, or else that of cfg's dialect.
func Open(ctx context.Context, s store.Store, cfg conf.Config) (*State, error) {
	names, err := s.Children(ctx, "/")
	has := func(roots ...string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return slices.Contains(names, root[1:]) })
	}
	switch {
	case err != nil:
		return nil, err
	case has(stormsRoot, nimbusesRoot) || !conf.IsJStorm(cfg) && !has(jstormTasksRoot, JStormMaster):
		return New(s), nil
	case !conf.IsJStorm(cfg):
		return nil, fmt.Errorf("%w: %s holds a cluster of JStorm: set %s to %s, or give gale another %s",
			ErrUnreadable, conf.ZooKeeperRoot.Get(cfg), conf.Dialect.Name, conf.JStormDialect, conf.ZooKeeperRoot.Name)
	}
	return &State{store: aside{s}, jstorm: &jstormNodes{s, int32(conf.NimbusThriftPort.Get(cfg))}}, nil
}

// IsJStorm reports whether the root has JStorm's layout.
func (s *State) IsJStorm() bool { return s.jstorm != nil }

// aside moves Storm's nodes out of JStorm's way, so that all of State works on either layout.
// The nodes of blobs are alike in both, and stay.
type aside struct{ store.Store }

func moved(path string) string {
	if strings.HasPrefix(path, "/gale/") || strings.HasPrefix(path, blobsRoot) {
		return path
	}
	return strings.TrimSuffix(asideRoot+path, "/")
}

func (a aside) Get(ctx context.Context, path string) ([]byte, error) {
	return a.Store.Get(ctx, moved(path))
}

func (a aside) Children(ctx context.Context, path string) ([]string, error) {
	return a.Store.Children(ctx, moved(path))
}

func (a aside) Put(ctx context.Context, path string, data []byte) error {
	return a.Store.Put(ctx, moved(path), data)
}

func (a aside) Append(ctx context.Context, prefix string, data []byte) (string, error) {
	path, err := a.Store.Append(ctx, moved(prefix), data)
	return strings.TrimPrefix(path, asideRoot), err
}

func (a aside) Delete(ctx context.Context, path string) error {
	return a.Store.Delete(ctx, moved(path))
}

func (a aside) Announce(ctx context.Context, path string, data []byte) error {
	return a.Store.Announce(ctx, moved(path), data)
}

func (a aside) Watch(ctx context.Context, path string) <-chan struct{} {
	return a.Store.Watch(ctx, moved(path))
}

func (a aside) Lead(ctx context.Context, path string, id []byte) (context.Context, error) {
	return a.Store.Lead(ctx, moved(path), id)
}

func (a aside) Leader(ctx context.Context, path string) ([]byte, error) {
	return a.Store.Leader(ctx, moved(path))
}

// LeadJStorm blocks until no Nimbus of JStorm leads, and then directs JStorm's clients to self.
// It takes the context of a term, and returns one that also ends when another has the node.
func (s *State) LeadJStorm(term context.Context, self Address) (context.Context, error) {
	return s.store.Occupy(term, JStormMaster, []byte(self.String()))
}

// JStormLeader returns what [JStormMaster] holds, or "".
func JStormLeader(ctx context.Context, s store.Store) (string, error) {
	data, err := s.Get(ctx, JStormMaster)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return string(data), err
}
