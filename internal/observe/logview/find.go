package logview

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// A host search asks every host, so its result is cached.
const (
	hostSearchTimeout = 5 * time.Second
	hostSearchTTL     = time.Minute
	maxHostSearches   = 100
)

// Topologies returns the topologies with a name or an id, or all if name is empty, whose logs the caller may read. The
// newest comes first.
func (c *Client) Topologies(ctx context.Context, name string) (permitted []gale.TopologyLogs, refusal error) {
	all, err := gale.FindLogs.Call(ctx, c.nimbus, storm.NameArgs{Name: name})
	access := func(t gale.TopologyLogs) auth.TopologyACL { return auth.LogReadersACL(t.Users, t.Groups) }
	if nimbusclient.IsUnknown(err) {
		all, access, err = c.running(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	for _, t := range all {
		if c.Permit != nil {
			refusal = c.Permit(ctx, access(t))
		}
		if refusal == nil {
			permitted = append(permitted, t)
		}
	}
	if len(permitted) > 0 || name == "" {
		return permitted, nil
	}
	return nil, cmp.Or[error](refusal, &storm.NotAliveException{Msg: fmt.Sprintf("no topology %.300q runs, or is among those that were killed last; see gale logs --list", name)})
}

// running lists the running topologies. It is the fallback for Storm's Nimbus and older gale releases, which do not
// know where a topology has run before.
func (c *Client) running(ctx context.Context, name string) (found []gale.TopologyLogs, access func(gale.TopologyLogs) auth.TopologyACL, _ error) {
	cluster, err := storm.GetClusterInfo.Call(ctx, c.nimbus, thrift.Void{})
	owners := map[string]string{}
	for _, t := range cluster.Topologies {
		logs := gale.TopologyLogs{ID: t.ID, Name: t.Name}
		if name == t.ID || name == t.Name {
			info, err := storm.GetTopologyInfoWithOpts.Call(ctx, c.nimbus, storm.InfoArgs{ID: t.ID, Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}})
			if err != nil {
				return nil, nil, err
			}
			for _, w := range metrics.GroupByWorker(info.Executors) {
				logs.Workers = append(logs.Workers, gale.LogSource{Host: w.Host, Port: w.Port})
			}
		} else if name != "" {
			continue
		}
		found, owners[t.ID] = append(found, logs), t.Owner
	}
	return found, func(t gale.TopologyLogs) auth.TopologyACL {
		// If the configuration is lost, the owner alone may read.
		access := auth.TopologyACL{Owner: owners[t.ID]}
		text, _ := storm.GetTopologyConf.Call(ctx, c.nimbus, storm.IDArgs{ID: t.ID})
		_ = access.Conf.UnmarshalJSON([]byte(text))
		return access
	}, err
}

// Find returns the newest topology with a name or an id, with its present and former workers. Logs are only ever
// requested from the hosts of those workers.
func (c *Client) Find(ctx context.Context, name string) (gale.TopologyLogs, error) {
	if name == "" {
		return gale.TopologyLogs{}, web.Errorf(http.StatusBadRequest, "name a topology")
	}
	all, err := c.Topologies(ctx, name)
	if err != nil {
		return gale.TopologyLogs{}, err
	}
	// A match by id wins, since one topology's name may be another's id.
	t := all[max(slices.IndexFunc(all, func(t gale.TopologyLogs) bool { return t.ID == name }), 0)]
	if !t.Complete {
		for _, found := range c.searchHostsCached(ctx, t.ID) {
			if !slices.ContainsFunc(t.Workers, func(w gale.LogSource) bool { return w.Address() == found.Address() }) {
				t.Workers = append(t.Workers, found)
			}
		}
	}
	return t, nil
}

// Worker returns the present or former worker at an address.
func Worker(t gale.TopologyLogs, address string) (gale.LogSource, error) {
	var addresses []string
	for _, w := range t.Workers {
		if w.Address() == address {
			return w, nil
		}
		addresses = append(addresses, w.Address())
	}
	return gale.LogSource{}, web.Errorf(http.StatusNotFound, "%s has no worker %.300q, now or before; its workers are or were %v", t.Name, address, addresses)
}

type hostSearch struct {
	workers []gale.LogSource
	taken   time.Time
}

func (c *Client) searchHostsCached(ctx context.Context, topologyID string) []gale.LogSource {
	c.mu.Lock()
	s := c.hostSearches[topologyID]
	c.mu.Unlock()
	if time.Since(s.taken) < hostSearchTTL {
		return s.workers
	}
	s = hostSearch{c.searchHosts(ctx, topologyID), time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.hostSearches) >= maxHostSearches {
		clear(c.hostSearches)
	}
	if ctx.Err() == nil {
		c.hostSearches[topologyID] = s
	}
	return s.workers
}

// searchHosts asks each supervisor's host for its log directories of a topology. A host that does not answer is assumed
// to have none.
func (c *Client) searchHosts(ctx context.Context, topologyID string) (found []gale.LogSource) {
	ctx, cancel := context.WithTimeout(ctx, hostSearchTimeout)
	defer cancel()
	cluster, _ := storm.GetClusterInfo.Call(ctx, c.nimbus, thrift.Void{})
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(4 * parallel)
	for _, s := range cluster.Supervisors {
		asking.Go(func() error {
			var names []string
			_ = c.getJSON(ctx, s.Host, "/api/v1/listLogs", url.Values{"topoId": {topologyID}}, &names)
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				dir, _, _ := strings.Cut(strings.TrimPrefix(name, topologyID+"/"), "/")
				if port, err := strconv.ParseUint(dir, 10, 16); err == nil {
					found = append(found, gale.LogSource{Host: s.Host, Port: int32(port), Former: true})
				}
			}
			return nil
		})
	}
	_ = asking.Wait() // No goroutine returns an error.
	slices.SortFunc(found, func(a, b gale.LogSource) int { return cmp.Compare(a.Address(), b.Address()) })
	return slices.Compact(found)
}
