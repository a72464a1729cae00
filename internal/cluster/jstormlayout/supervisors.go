package jstormlayout

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift/storm"
)

// stormInfoEntry is the key, in the supervisorConf of JStorm's node, under which a gale supervisor keeps its node of
// Storm's layout in Base64.
const stormInfoEntry = "gale.supervisor"

// defaultVersion is the release of a supervisor whose node names none.
const defaultVersion = "2.1"

// SupervisorIDs implements [cluster.SupervisorLayout].
func (l *Layout) SupervisorIDs(ctx context.Context) ([]string, error) {
	return l.root.Children(ctx, supervisorsRoot)
}

// WatchSupervisors implements [cluster.SupervisorLayout].
func (l *Layout) WatchSupervisors(ctx context.Context) <-chan struct{} {
	return l.root.Watch(ctx, supervisorsRoot)
}

// AnnounceSupervisor implements [cluster.SupervisorLayout].
func (l *Layout) AnnounceSupervisor(ctx context.Context, id string, info storm.SupervisorInfo) error {
	data, err := stormwire.Encode(info)
	if err == nil {
		data, err = jstormwire.Encode(jstormwire.Supervisor{
			HostName: info.Hostname, SupervisorID: id, TimeSecs: int32(info.TimeSecs), UptimeSecs: int32(info.UptimeSecs),
			WorkerPorts: cluster.ConvertPorts[int32](info.Meta), Version: jstormwire.Version,
			SupervisorConf: map[string]any{stormInfoEntry: base64.StdEncoding.EncodeToString(data)},
		})
	}
	if err != nil {
		return err
	}
	return l.root.Announce(ctx, supervisorsRoot+"/"+id, data)
}

// SupervisorInfo implements [cluster.SupervisorLayout].
func (l *Layout) SupervisorInfo(ctx context.Context, id string) (info storm.SupervisorInfo, err error) {
	path := supervisorsRoot + "/" + id
	var node jstormwire.Supervisor
	if err := l.get(ctx, path, &node); err != nil {
		return info, err
	}
	own, _ := node.SupervisorConf[stormInfoEntry].(string)
	if own == "" {
		return storm.SupervisorInfo{
			TimeSecs: int64(node.TimeSecs), UptimeSecs: int64(node.UptimeSecs), Hostname: node.HostName,
			Meta: cluster.ConvertPorts[int64](node.WorkerPorts), Version: cmp.Or(node.Version, defaultVersion),
		}, nil
	}
	data, err := base64.StdEncoding.DecodeString(own)
	if err = errors.Join(err, stormwire.Decode(data, &info)); err != nil {
		err = fmt.Errorf("%w: %s: %w", cluster.ErrUnreadable, path, err)
	}
	return info, err
}

// SupervisorConf returns the configuration that a supervisor of JStorm has announced, or [store.ErrNotFound].
func (l *Layout) SupervisorConf(ctx context.Context, id string) (map[string]any, error) {
	var node jstormwire.Supervisor
	err := l.get(ctx, supervisorsRoot+"/"+id, &node)
	delete(node.SupervisorConf, stormInfoEntry)
	return node.SupervisorConf, err
}

// Drained implements [cluster.SupervisorLayout]. JStorm calls the drained hosts its blacklist.
func (l *Layout) Drained(ctx context.Context) (map[string]bool, error) {
	listed, err := l.blacklist(ctx)
	hosts := map[string]bool{}
	for _, host := range listed {
		hosts[host] = true
	}
	return hosts, err
}

// SetDrained implements [cluster.SupervisorLayout].
func (l *Layout) SetDrained(ctx context.Context, host string, drained bool) error {
	hosts, err := l.blacklist(ctx)
	if err != nil {
		return err
	}
	hosts = slices.DeleteFunc(hosts, func(h string) bool { return h == host })
	if drained {
		hosts = append(hosts, host)
	}
	return l.put(ctx, blacklistPath, hosts)
}

func (l *Layout) blacklist(ctx context.Context) (hosts jstormwire.Blacklist, err error) {
	if err = l.get(ctx, blacklistPath, &hosts); errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return hosts, err
}
