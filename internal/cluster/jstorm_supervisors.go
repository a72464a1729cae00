package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/storm"
)

// ownInfoEntry, in the supervisorConf of JStorm's node, holds the node of Storm's layout in Base64.
const ownInfoEntry = "gale.supervisor"

// unversionedJStorm is the release of a supervisor whose node names none.
const unversionedJStorm = "2.1"

// supervisorStore returns the one whose /supervisors counts.
func (s *State) supervisorStore() store.Store {
	if s.jstorm != nil {
		return s.jstorm.store
	}
	return s.store
}

func (s *State) announceSupervisor(ctx context.Context, id string, info storm.SupervisorInfo) error {
	data, err := stormwire.Encode(info)
	if err == nil && s.jstorm != nil {
		data, err = jstormwire.Encode(jstormwire.Supervisor{
			HostName: info.Hostname, SupervisorID: id, TimeSecs: int32(info.TimeSecs), UptimeSecs: int32(info.UptimeSecs),
			WorkerPorts: convert[int32](info.Meta), Version: jstormwire.Version,
			SupervisorConf: map[string]any{ownInfoEntry: base64.StdEncoding.EncodeToString(data)},
		})
	}
	if err != nil {
		return err
	}
	return s.supervisorStore().Announce(ctx, supervisorsRoot+"/"+id, data)
}

// supervisorInfo returns a supervisor's node in Storm's form. That of JStorm's own supervisor gets its runtime.
func (s *State) supervisorInfo(ctx context.Context, id string) (info storm.SupervisorInfo, err error) {
	path := supervisorsRoot + "/" + id
	if s.jstorm == nil {
		err = s.get(ctx, path, &info)
		return info, err
	}
	var node jstormwire.Supervisor
	if err := s.jstorm.get(ctx, path, &node); err != nil {
		return info, err
	}
	own, _ := node.SupervisorConf[ownInfoEntry].(string)
	if own == "" {
		return storm.SupervisorInfo{
			TimeSecs: int64(node.TimeSecs), UptimeSecs: int64(node.UptimeSecs), Hostname: node.HostName,
			Meta: convert[int64](node.WorkerPorts), Version: cmp.Or(node.Version, unversionedJStorm),
		}, nil
	}
	data, err := base64.StdEncoding.DecodeString(own)
	if err = errors.Join(err, stormwire.Decode(data, &info)); err != nil {
		err = fmt.Errorf("%w: %s: %w", ErrUnreadable, path, err)
	}
	return info, err
}

// family is that of the root's layout.
func (s *State) family() string {
	if s.jstorm != nil {
		return jvm.JStorm
	}
	return jvm.Storm
}

// eachSupervisor is like eachChild.
func (s *State) eachSupervisor(ctx context.Context, visit func(id string, info storm.SupervisorInfo)) error {
	return eachRead(ctx, s.supervisorStore(), supervisorsRoot, func(id string, info *storm.SupervisorInfo) (err error) {
		*info, err = s.supervisorInfo(ctx, id)
		return err
	}, visit)
}

// SupervisorConf returns the configuration that a supervisor of JStorm has announced, or [store.ErrNotFound].
func (s *State) SupervisorConf(ctx context.Context, id string) (map[string]any, error) {
	var node jstormwire.Supervisor
	if s.jstorm == nil {
		return nil, store.ErrNotFound
	}
	err := s.jstorm.get(ctx, supervisorsRoot+"/"+id, &node)
	delete(node.SupervisorConf, ownInfoEntry)
	return node.SupervisorConf, err
}
