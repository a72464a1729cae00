package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// JStorm is the dialect of Alibaba JStorm.
type JStorm struct {
	layout   *jstormlayout.Layout
	localDir string
}

// Family implements [Admission].
func (JStorm) Family() string { return jvm.JStorm }

// MarkConf implements [Admission].
func (JStorm) MarkConf(cfg conf.Config) { cfg[conf.Dialect.Name] = conf.JStormDialect }

var errStormsJava = errors.New("this is a cluster of JStorm, where Storm's workers cannot run: build it against jstorm-core, and submit it with JStorm's client")

// CheckJavaClient implements [Admission].
func (JStorm) CheckJavaClient(client Client) error {
	if client.Family() != jvm.JStorm {
		return errStormsJava
	}
	return nil
}

// DescribeWorkers implements [Admission].
func (JStorm) DescribeWorkers(t *model.Topology, tasks []model.ComponentTasks, cfg conf.Config) (spec cluster.WorkerSpec, err error) {
	spec.HeapBytes = conf.JStormWorkerBytes(cfg)
	for _, c := range t.Components {
		if conf.TaskOnDifferentNode.Get(c.Conf) {
			spec.OnePerHost = append(spec.OnePerHost, c.ID)
		}
	}
	spec.Constraints, err = jstormwire.ParseConstraints(cfg, tasks)
	return spec, err
}

// alwaysStoredKeys are the keys that admission decides, or that Nimbus reads again later.
var alwaysStoredKeys = []string{
	conf.Dialect.Name, conf.FieldsHash.Name, conf.TopologyName.Name, conf.TopologySubmitterUser.Name, conf.TopologyWorkers.Name,
	conf.TopologyAckerExecutors.Name, conf.TopologyMaxTaskParallelism.Name, conf.TopologyMessageTimeoutSecs.Name,
	conf.TopologyMinReplicationCount.Name, "topology.kryo.register", "topology.kryo.decorators",
}

// hostPrefixes start the keys that are true of Nimbus's host alone.
var hostPrefixes = []string{"storm.local.", "storm.log.", "storm.health.", "jstorm.", "nimbus.", "blobstore.", "supervisor.slots.", "java.library."}

const streamMetricsKey = "topology.enable.stream.metrics"

// TrimConf implements [Admission]. It leaves only what JStorm would store, since JStorm's workers lay that over their
// host's configuration. A native worker has no other configuration, so it also gets what the cluster sets.
func (JStorm) TrimConf(cfg, own conf.Config, runtime string) {
	defaults, clusterValue := conf.Defaults(), cfg[streamMetricsKey]
	maps.DeleteFunc(cfg, func(key string, v any) bool {
		if _, submitted := own[key]; submitted || slices.Contains(alwaysStoredKeys, key) {
			return false
		}
		return !cluster.IsNative(runtime) || reflect.DeepEqual(v, defaults[key]) ||
			slices.ContainsFunc(hostPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	cfg["storm.cluster.mode"] = "distributed"
	// Only the counts by stream tell a task's tuples from its heartbeats and acks.
	if _, submitted := own[streamMetricsKey]; !submitted && runtime != cluster.NativeRuntime {
		cfg[streamMetricsKey] = clusterValue != false
	}
}

// PreviousPlacement implements [Admission].
func (j JStorm) PreviousPlacement(ctx context.Context, name string, tasks []model.ComponentTasks) ([]model.PlacementConstraint, error) {
	return j.layout.PreviousPlacement(ctx, name, tasks)
}

// SetID implements [Admission]. JStorm's workers read the id from a key of their own.
func (JStorm) SetID(cfg conf.Config, id string) {
	cfg[TopologyIDKey] = id
	cfg["topology.id"] = id
}

// JStormClient is JStorm's client.
type JStormClient struct{}

// Family implements [Client].
func (JStormClient) Family() string { return jvm.JStorm }

// ValidateName implements [Client]. JStorm also allows dots in a name.
func (JStormClient) ValidateName(name string) error {
	if strings.Trim(name, ".") != "" {
		name = strings.ReplaceAll(name, ".", "_")
	}
	return model.ValidateName(name)
}

// Normalize implements [Client]. It selects JStorm's hash for fields groupings, and gives each task an executor.
func (JStormClient) Normalize(code *storm.StormTopology, cfg, clusterConf conf.Config) error {
	if _, set := conf.FieldsHash.Lookup(cfg); !set {
		cfg[conf.FieldsHash.Name] = cmp.Or(conf.FieldsHash.Get(clusterConf), conf.JStormDialect)
	}
	// The first two keys apply to one submit only. JStorm has no executors, and so no topology.tasks.
	for _, key := range []string{conf.HotDeploy.Name, conf.Upgrade.Name, conf.TopologyTasks.Name} {
		delete(cfg, key)
	}
	var errs []error
	code.Spouts, code.Bolts = maps.Clone(code.Spouts), maps.Clone(code.Bolts)
	for id, spout := range code.Spouts {
		errs = append(errs, setTasks(&spout.Common, id, conf.SpoutParallelism.Get(cfg), cfg))
		code.Spouts[id] = spout
	}
	for id, bolt := range code.Bolts {
		errs = append(errs, setTasks(&bolt.Common, id, conf.BoltParallelism.Get(cfg), cfg))
		code.Bolts[id] = bolt
	}
	return errors.Join(errs...)
}

// setTasks makes a component's parallelism hint its number of tasks. A number in stated overrides the hint.
func setTasks(common *storm.ComponentCommon, id string, stated map[string]int, cfg conf.Config) error {
	own, err := stormwire.ParseConf(common.JSONConf)
	if err != nil {
		return fmt.Errorf("component %q: %w", id, err)
	}
	count := 1
	if stated[id] > 0 {
		count = stated[id]
	} else if common.ParallelismHint != nil {
		count = int(*common.ParallelismHint)
	}
	if limit, set := conf.TopologyMaxTaskParallelism.Lookup(conf.Merge(cfg, own)); set {
		count = min(count, limit)
	}
	common.ParallelismHint = new(int32(count))
	return stormwire.ExtendConf(common, conf.Config{conf.TopologyTasks.Name: max(count, 0)})
}
