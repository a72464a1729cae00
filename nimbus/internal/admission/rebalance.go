package admission

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/status"
)

// fixedKeys cannot change during a topology's life. They name it, number its tasks, choose its blobs, locate its
// state, or secure its transport.
var fixedKeys = []string{
	dialect.TopologyIDKey,
	conf.TopologyName.Name,
	conf.TopologySubmitterUser.Name,
	conf.TopologyTasks.Name,
	conf.TopologyMaxTaskParallelism.Name,
	conf.TopologyAckerExecutors.Name,
	conf.TopologyEventLoggerExecutors.Name,
	conf.TopologyMetricsConsumers.Name,
	conf.TopologyBlobstoreMap.Name,
	conf.ExactlyOnce.Name,
	conf.CheckpointDir.Name,
	conf.CheckpointFrom.Name,
	conf.NettyAuthentication.Name,
	conf.NettyTLS.Name,
	conf.TransportAuthentication.Name,
	conf.TransportSecret.Name,
}

// Rebalance checks the rebalance that t waits for, against its stored configuration.
func (p Policy) Rebalance(t cluster.Topology, stored conf.Config) error {
	options := status.PendingRebalance(t.Base)
	if options.NumWorkers != nil && *options.NumWorkers < 1 {
		return fmt.Errorf("the number of workers must be at least 1, not %d", *options.NumWorkers)
	}
	for _, component := range slices.Sorted(maps.Keys(options.NumExecutors)) {
		if _, known := t.Base.ComponentExecutors[component]; !known {
			return fmt.Errorf("topology %q has no component %q", t.Base.Name, component)
		}
		if count := options.NumExecutors[component]; count < 1 {
			return fmt.Errorf("the number of executors of %q must be at least 1, not %d", component, count)
		}
	}
	if _, err := Reconfigure(stored, options); err != nil {
		return err
	}
	changes, _ := stormwire.ParseConf(options.TopologyConfOverrides) // Reconfigure has checked it
	return cmp.Or(checkForStorm(t.Record.Runtime, changes), p.checkQuotas(status.Rebalanced(t.Base), t.Record.Tasks))
}

// RebalanceWarnings names the keys without effect in an accepted rebalance.
func (p Policy) RebalanceWarnings(t cluster.Topology) []string {
	changes, _ := stormwire.ParseConf(status.PendingRebalance(t.Base).TopologyConfOverrides) // Rebalance has checked it
	return conf.MisplacedInTopology(changes, p.Conf, conf.WorkersOf(t.Record.Runtime))
}

// Reconfigure returns a topology's configuration after a rebalance.
func Reconfigure(stored conf.Config, options storm.RebalanceOptions) (conf.Config, error) {
	cfg, err := overlay(stored, options.TopologyConfOverrides)
	if err != nil {
		return nil, err
	}
	keepIdentity(cfg, stored)
	for _, key := range fixedKeys {
		if !reflect.DeepEqual(cfg[key], stored[key]) {
			return nil, fmt.Errorf("a rebalance cannot change %s: kill the topology and submit it again", key)
		}
	}
	return cfg, nil
}
