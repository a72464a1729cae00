package cluster

import (
	"context"
	"net/url"
)

const drainedRoot = "/gale/drained"

// The prefix keeps a host named "." a valid node.
const drainedPrefix = "host-"

// SetDrained stores whether a host is to run no workers.
func (s *State) SetDrained(ctx context.Context, host string, drained bool) error {
	if s.jstorm != nil {
		return s.jstorm.setBlacklisted(ctx, host, drained)
	}
	path := drainedRoot + "/" + drainedPrefix + url.QueryEscape(host)
	if !drained {
		return s.store.Delete(ctx, path)
	}
	return s.store.Put(ctx, path, nil)
}

// Drained returns the hosts that are to run no workers.
func (s *State) Drained(ctx context.Context) (map[string]bool, error) {
	if s.jstorm != nil {
		return s.jstorm.drained(ctx)
	}
	names, err := s.store.Children(ctx, drainedRoot)
	hosts := map[string]bool{}
	for _, name := range names {
		if host, err := url.QueryUnescape(name[min(len(name), len(drainedPrefix)):]); err == nil {
			hosts[host] = true
		}
	}
	return hosts, err
}
