// Package pacemaker reads the heartbeats that stock workers send to Storm's Pacemaker servers in place of ZooKeeper.
// Start at [Overlay].
package pacemaker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
)

const (
	heartbeatsRoot = "/workerbeats"
	defaultPort    = 6699
)

// ErrUnavailable means that no Pacemaker has answered, so that nothing is known of a worker.
var ErrUnavailable = errors.New("no Pacemaker answers")

// IsUsed reports whether a cluster's stock workers send their heartbeats to Pacemaker.
func IsUsed(cfg conf.Config) bool {
	return strings.Contains(strings.ToLower(conf.StateStore.Get(cfg)), "pacemaker")
}

// Check fails if no login to a cluster's Pacemakers could succeed. It contacts no server.
func Check(cfg conf.Config) error {
	if !IsUsed(cfg) {
		return nil
	}
	if _, err := loginSteps(context.Background(), cfg, ""); err != nil {
		return fmt.Errorf("%s is %s: %w", conf.PacemakerAuthMethod.Name, conf.PacemakerAuthMethod.Get(cfg), err)
	}
	return nil
}

// Reach returns an error for each of a cluster's Pacemakers that does not let this process read heartbeats.
func Reach(ctx context.Context, cfg conf.Config) []error {
	if !IsUsed(cfg) {
		return nil
	}
	_, failures := serversOf(cfg).ask(ctx, getPulse, heartbeatsRoot)
	return failures
}

// Overlay returns a view of s that also has the Pacemakers' heartbeats under /workerbeats, if the cluster has any.
// A worker may write to any one of them, or to s, so the newest heartbeat counts. Writes go to s alone.
func Overlay(s store.Store, cfg conf.Config) store.Store {
	if !IsUsed(cfg) {
		return s
	}
	return overlay{s, serversOf(cfg)}
}

type servers []*server

func serversOf(cfg conf.Config) (all servers) {
	hosts := conf.PacemakerServers.Get(cfg)
	if len(hosts) == 0 {
		hosts = []string{cmp.Or(conf.PacemakerHost.Get(cfg), "localhost")}
	}
	for _, host := range hosts {
		all = append(all, &server{cfg: cfg, address: net.JoinHostPort(host, strconv.Itoa(cmp.Or(conf.PacemakerPort.Get(cfg), defaultPort)))})
	}
	return all
}

// ask makes one call of every server.
func (all servers) ask(ctx context.Context, kind messageType, path string) (replies []messageData, failures []error) {
	var calls sync.WaitGroup
	var mu sync.Mutex
	for _, s := range all {
		calls.Go(func() {
			reply, err := s.call(ctx, kind, path)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, err)
			} else {
				replies = append(replies, reply)
			}
		})
	}
	calls.Wait()
	return replies, failures
}

type overlay struct {
	store.Store
	servers servers
}

func isHeartbeats(path string) bool { return strings.HasPrefix(path+"/", heartbeatsRoot+"/") }

// Unwrap returns the store that has the ACLs.
func (o overlay) Unwrap() store.Store { return o.Store }

func (o overlay) Get(ctx context.Context, path string) ([]byte, error) {
	newest, err := o.Store.Get(ctx, path)
	if !isHeartbeats(path) || err != nil && !errors.Is(err, store.ErrNotFound) {
		return newest, err
	}
	replies, failures := o.servers.ask(ctx, getPulse, path)
	if len(replies) == 0 && err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, errors.Join(failures...))
	}
	for _, reply := range replies {
		if pulse := reply.Pulse.Details; len(pulse) > 0 && (err != nil || timeOf(pulse) > timeOf(newest)) {
			newest, err = pulse, nil
		}
	}
	return newest, err
}

// timeOf returns 0 for what is no heartbeat.
func timeOf(stored []byte) thrift.Widened {
	var beat struct {
		TimeSecs thrift.Widened `thrift:"3"`
	}
	_ = stormwire.Decode(stored, &beat)
	return beat.TimeSecs
}

// Children leaves out the servers that do not answer, since a cluster must go on without them.
func (o overlay) Children(ctx context.Context, path string) ([]string, error) {
	names, err := o.Store.Children(ctx, path)
	if !isHeartbeats(path) || err != nil {
		return names, err
	}
	// A server compares the text of paths, so only the slash keeps it from listing topologies with longer ids.
	replies, _ := o.servers.ask(ctx, listPulses, path+"/")
	for _, reply := range replies {
		names = append(names, reply.Nodes.Names...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Delete leaves out the servers that do not answer. Children shows what they still have to a later cleaning.
func (o overlay) Delete(ctx context.Context, path string) error {
	err := o.Store.Delete(ctx, path)
	if isHeartbeats(path) && err == nil {
		o.servers.ask(ctx, deletePulses, path)
	}
	return err
}
