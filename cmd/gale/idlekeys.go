package main

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// runsNatively reports whether a worker of the topology has shown itself to be native. Only those tell their cores.
func runsNatively(ctx context.Context, nimbus thrift.Caller, name string) bool {
	reports, _ := gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: name}) // Storm's Nimbus has no such call.
	return slices.ContainsFunc(reports, func(r gale.WorkerReport) bool { return r.Stats != nil && r.Stats.Cores > 0 })
}

// warnOfChanges names the keys without effect among changes to a running topology's configuration.
func warnOfChanges(ctx context.Context, c *cli.Context, nimbus thrift.Caller, name string, changes conf.Config) {
	if len(changes) == 0 {
		return
	}
	workers := conf.NativeWorkers
	if !runsNatively(ctx, nimbus, name) {
		workers |= conf.StormWorkers | conf.JStormWorkers
	}
	console.Warn(c.App.ErrWriter, conf.MisplacedInTopology(changes, nil, workers)...)
}

// lookupPatience bounds the calls after a main class has ended, which need not have had a cluster.
const lookupPatience = 3 * time.Second

// warnOfSubmitted names the keys without effect in the topologies that were submitted since a time, but for those that were told.
// A main class sets keys in its code, and Storm's protocol has no place for a warning. Nimbus has logged them, so a failure here is no error.
func warnOfSubmitted(c *cli.Context, since time.Time, runtime string, told []string) {
	ctx, cancel := context.WithTimeout(c.Context, lookupPatience)
	defer cancel()
	nimbus, err := connect(c)
	if err != nil {
		return
	}
	defer nimbus.Close()
	topologies, _ := storm.GetTopologySummaries.Call(ctx, nimbus, thrift.Void{})
	for _, t := range topologies {
		if time.Duration(t.UptimeSecs-1)*time.Second > time.Since(since) {
			continue
		}
		sentences, _ := idleKeysOf(ctx, nimbus, t.ID, runtime)
		for _, sentence := range sentences {
			if !slices.Contains(told, sentence) {
				console.Warn(c.App.ErrWriter, "in "+console.Printable(t.Name)+", "+sentence)
			}
		}
	}
}

func idleKeysOf(ctx context.Context, nimbus thrift.Caller, id, runtime string) ([]string, error) {
	var own, cluster conf.Config
	ownText, ownErr := storm.GetTopologyConf.Call(ctx, nimbus, storm.IDArgs{ID: id})
	clusterText, clusterErr := storm.GetNimbusConf.Call(ctx, nimbus, thrift.Void{})
	code, codeErr := storm.GetUserTopology.Call(ctx, nimbus, storm.IDArgs{ID: id})
	if err := cmp.Or(ownErr, clusterErr, codeErr, own.UnmarshalJSON([]byte(ownText)), cluster.UnmarshalJSON([]byte(clusterText))); err != nil {
		return nil, err
	}
	topology, err := stormwire.ToModel(&code)
	if err != nil {
		return nil, err
	}
	// The stored configuration also has the cluster's keys, and maybe all of Storm's defaults.
	maps.DeleteFunc(own, func(key string, v any) bool {
		return reflect.DeepEqual(v, cluster[key]) || !strings.HasPrefix(key, "topology.") && !strings.HasPrefix(key, "gale.") || key == conf.TransportSecret.Name
	})
	return model.MisplacedKeys(topology, own, cluster, cmp.Or(conf.TopologyRuntime.Get(own), runtime)), nil
}
