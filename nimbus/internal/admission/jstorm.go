package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// jstormIDKey is JStorm's [TopologyIDKey].
const jstormIDKey = "topology.id"

// SetID gives a configuration its topology's id.
func SetID(cfg conf.Config, id string) {
	cfg[TopologyIDKey] = id
	if conf.IsJStorm(cfg) {
		cfg[jstormIDKey] = id
	}
}

// ValidateName also allows the dots of JStorm's names.
func (p Policy) ValidateName(name string) error {
	if p.Family == jvm.JStorm && strings.Trim(name, ".") != "" {
		name = strings.ReplaceAll(name, ".", "_")
	}
	return model.ValidateName(name)
}

var errStormsJava = errors.New("this is a cluster of JStorm, where Storm's workers cannot run: build it against jstorm-core, and submit it with JStorm's client")

// adaptToJStorm applies the dialects of the cluster and of the client, before a runtime is chosen.
func (p *Policy) adaptToJStorm(code *storm.StormTopology, cfg conf.Config) error {
	delete(cfg, conf.Dialect.Name)
	if conf.IsJStorm(p.Conf) {
		cfg[conf.Dialect.Name] = conf.JStormDialect
		if p.Family != jvm.JStorm {
			p.NoJava = errStormsJava
		}
	}
	if p.Family != jvm.JStorm {
		return nil
	}
	if _, set := conf.FieldsHash.Lookup(cfg); !set {
		cfg[conf.FieldsHash.Name] = cmp.Or(conf.FieldsHash.Get(p.Conf), conf.JStormDialect)
	}
	// These are orders for one submit. JStorm has no executors, and so no topology.tasks.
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

// setTasks makes a component's hint its number of tasks.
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
	text, err := conf.Merge(own, conf.Config{conf.TopologyTasks.Name: max(count, 0)}).MarshalJSON()
	common.ParallelismHint, common.JSONConf = new(int32(count)), string(text)
	return err
}

// DescribeJStorm returns what a topology on a JStorm cluster asks of its workers and their places.
func DescribeJStorm(t *model.Topology, r cluster.Record, cfg conf.Config) (j cluster.WorkerSpec, err error) {
	if !conf.IsJStorm(cfg) {
		return j, nil
	}
	j.HeapBytes = conf.JStormWorkerBytes(cfg)
	for _, c := range t.Components {
		if conf.TaskOnDifferentNode.Get(c.Conf) {
			j.OnePerHost = append(j.OnePerHost, c.ID)
		}
	}
	j.Constraints, err = jstormwire.ParseConstraints(cfg, r.Tasks)
	return j, err
}

// settledKeys are those that admission decides, or that Nimbus reads again later.
var settledKeys = []string{
	conf.Dialect.Name, conf.FieldsHash.Name, conf.TopologyName.Name, conf.TopologySubmitterUser.Name, conf.TopologyWorkers.Name,
	conf.TopologyAckerExecutors.Name, conf.TopologyMaxTaskParallelism.Name, conf.TopologyMessageTimeoutSecs.Name,
	conf.TopologyMinReplicationCount.Name, "topology.kryo.register", "topology.kryo.decorators",
}

// hostPrefixes start the keys that are true of Nimbus's host alone.
var hostPrefixes = []string{"storm.local.", "storm.log.", "storm.health.", "jstorm.", "nimbus.", "blobstore.", "supervisor.slots.", "java.library."}

const streamMetricsKey = "topology.enable.stream.metrics"

// trimForJStorm leaves what JStorm would store, since its workers lay that over their host's configuration.
// A native worker has no other, so it also gets what the cluster sets.
func (s *Submission) trimForJStorm(clientJSON string) {
	if !conf.IsJStorm(s.Conf) {
		return
	}
	own, _ := stormwire.ParseConf(clientJSON) // overlay has checked it
	defaults, clusterSays := conf.Defaults(), s.Conf[streamMetricsKey]
	maps.DeleteFunc(s.Conf, func(key string, v any) bool {
		if _, submitted := own[key]; submitted || slices.Contains(settledKeys, key) {
			return false
		}
		return s.Record.Runtime != cluster.NativeRuntime || reflect.DeepEqual(v, defaults[key]) ||
			slices.ContainsFunc(hostPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	s.Conf["storm.cluster.mode"] = "distributed"
	// Only the counts by stream tell a task's tuples from its heartbeats and acks.
	if _, submitted := own[streamMetricsKey]; !submitted && s.Record.Runtime != cluster.NativeRuntime {
		s.Conf[streamMetricsKey] = clusterSays != false
	}
}
