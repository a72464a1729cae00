package cluster

import (
	"context"
	"fmt"

	"github.com/gale/gale/internal/thrift/storm"
)

// Controls are what operators have set on a running topology.
type Controls struct {
	LogLevels   map[string]storm.LogLevel
	Credentials map[string]string
	// Profiles hold at most one request for each worker and action.
	Profiles []storm.ProfileRequest
}

// ControlStore stores log levels and profiling requests.
type ControlStore struct{ nodes nodes }

// All returns the controls of all topologies by id, with the credentials that [CredentialStore.Put] has stored.
func (s *ControlStore) All(ctx context.Context) (map[string]Controls, error) {
	all := map[string]Controls{}
	edit := func(id string, change func(*Controls)) {
		c := all[id]
		change(&c)
		all[id] = c
	}
	err := eachChild(ctx, s.nodes, logConfigsRoot, func(id string, stored storm.LogConfig) {
		edit(id, func(c *Controls) { c.LogLevels = stored.NamedLoggerLevel })
	})
	if err != nil {
		return nil, err
	}
	err = eachChild(ctx, s.nodes, credentialsRoot, func(id string, stored storm.Credentials) {
		edit(id, func(c *Controls) { c.Credentials = stored.Creds })
	})
	if err != nil {
		return nil, err
	}
	ids, err := s.nodes.Children(ctx, profilesRoot)
	for ; err == nil && len(ids) > 0; ids = ids[1:] {
		err = eachChild(ctx, s.nodes, profilesRoot+"/"+ids[0], func(_ string, request storm.ProfileRequest) {
			if len(request.NodeInfo.Port) == 1 {
				edit(ids[0], func(c *Controls) { c.Profiles = append(c.Profiles, request) })
			}
		})
	}
	return all, err
}

// PutLogLevels stores a topology's log levels.
func (s *ControlStore) PutLogLevels(ctx context.Context, id string, levels map[string]storm.LogLevel) error {
	return s.nodes.put(ctx, logConfigsRoot+"/"+id, storm.LogConfig{NamedLoggerLevel: levels})
}

func profilePath(id string, r storm.ProfileRequest) string {
	return fmt.Sprintf("%s/%s/%s_%d_%s", profilesRoot, id, r.NodeInfo.Node, r.NodeInfo.Port[0], r.Action)
}

// PutProfile stores a profiling request, which must name exactly one port.
func (s *ControlStore) PutProfile(ctx context.Context, id string, request storm.ProfileRequest) error {
	return s.nodes.put(ctx, profilePath(id, request), request)
}

// DeleteProfile removes the request that has the same worker and action.
func (s *ControlStore) DeleteProfile(ctx context.Context, id string, request storm.ProfileRequest) error {
	return s.nodes.Delete(ctx, profilePath(id, request))
}
