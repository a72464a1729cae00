package confcheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// IneffectiveChanges returns a warning for each key that has no effect, among changes to a running topology's
// configuration. Unless the topology's runtime is known, a key that any kind of worker reads passes.
func IneffectiveChanges(ctx context.Context, nimbus thrift.Caller, name string, changes conf.Config) []string {
	if len(changes) == 0 {
		return nil
	}
	workers := conf.NativeWorkers | conf.StormWorkers | conf.JStormWorkers
	if runtime := topologies.Runtime(ctx, nimbus, name).Runtime; runtime != "" {
		workers = conf.WorkersOf(runtime)
	}
	return conf.MisplacedInTopology(changes, nil, workers)
}

// IneffectiveInSubmitted returns a warning for each key that has no effect in the topologies submitted since a time,
// and leaves out the warnings in shown. It also says why one has got stock workers. runtime applies if
// Nimbus does not tell a topology's.
//
// A Java main class sets keys in its code, and Storm's protocol has no place for a warning, so the keys are read back
// from Nimbus afterwards. Errors are ignored, because Nimbus has logged the same warnings.
func IneffectiveInSubmitted(ctx context.Context, nimbus thrift.Caller, since time.Time, runtime string, shown []string) (warnings []string) {
	all, _ := storm.GetTopologySummaries.Call(ctx, nimbus, thrift.Void{})
	for _, t := range all {
		// The uptime is in whole seconds, so it may be one too high.
		if time.Duration(t.UptimeSecs-1)*time.Second > time.Since(since) {
			continue
		}
		info := topologies.Runtime(ctx, nimbus, t.Name)
		if info.WhyStock != "" {
			warnings = append(warnings, fmt.Sprintf("%s runs on the stock workers of %s, because %s", console.Printable(t.Name), info.Runtime, console.Printable(info.WhyStock)))
		}
		found, _ := ineffectiveKeys(ctx, nimbus, t.ID, cmp.Or(info.Runtime, runtime))
		for _, warning := range found {
			if !slices.Contains(shown, warning) {
				warnings = append(warnings, "in "+console.Printable(t.Name)+", "+warning)
			}
		}
	}
	return warnings
}

func ineffectiveKeys(ctx context.Context, nimbus thrift.Caller, id, runtime string) ([]string, error) {
	var own conf.Config
	ownText, ownErr := storm.GetTopologyConf.Call(ctx, nimbus, storm.IDArgs{ID: id})
	cluster, clusterErr := nimbusclient.ClusterConf(ctx, nimbus)
	code, codeErr := storm.GetUserTopology.Call(ctx, nimbus, storm.IDArgs{ID: id})
	if err := cmp.Or(ownErr, clusterErr, codeErr, own.UnmarshalJSON([]byte(ownText))); err != nil {
		return nil, err
	}
	topology, err := stormwire.ToModel(&code)
	if err != nil {
		return nil, err
	}
	// Keep only what the topology has set itself. The stored configuration also has the cluster's keys, and may have all
	// of Storm's defaults.
	maps.DeleteFunc(own, func(key string, v any) bool {
		return reflect.DeepEqual(v, cluster[key]) || !strings.HasPrefix(key, "topology.") && !strings.HasPrefix(key, "gale.") || key == conf.TransportSecret.Name
	})
	return model.MisplacedKeys(topology, own, cluster, runtime), nil
}
