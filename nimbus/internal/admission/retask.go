package admission

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// checkSizing refuses the keys that change the number of tasks, if the runtime cannot do that or a component is
// unknown.
func checkSizing(runtime string, t *model.Topology, cfg conf.Config) error {
	for _, key := range []string{conf.Tasks.Name, conf.AutoscaleMaxTasks.Name} {
		if cfg[key] != nil && !cluster.IsNative(runtime) {
			return fmt.Errorf("scaling (%s) needs native workers, and the tasks on %s are fixed; gale rebalance -e spreads them over more threads", key, runtime)
		}
		// A change to any component gives others new task ids.
		if why := t.WhyTasksAreFixed(); cfg[key] != nil && why != "" {
			return fmt.Errorf("scaling (%s) cannot change this topology's tasks, because %s; gale rebalance -e spreads them over more threads", key, why)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(conf.Tasks.Get(cfg))) {
		if t.Component(id) == nil {
			return fmt.Errorf("the topology has no spout or bolt %.300q, which %s names", id, conf.Tasks.Name)
		}
	}
	return nil
}

// Retask returns r with the tasks and the autoscaling that a new configuration asks for.
func Retask(r cluster.Record, t *model.Topology, before, after conf.Config) (_ cluster.Record, err error) {
	if err := checkSizing(r.Runtime, t, after); err != nil {
		return r, err
	}
	r.AutoscaleSecs = autoscaleSecs(after)
	if !maps.Equal(conf.Tasks.Get(before), conf.Tasks.Get(after)) {
		r.Tasks, err = number(t, after, r.Runtime)
	}
	return r, err
}

func autoscaleSecs(cfg conf.Config) int32 {
	if _, on := conf.AutoscaleMaxTasks.Lookup(cfg); on {
		return int32(conf.AutoscaleWindowSecs.Get(cfg))
	}
	return 0
}

// fixTasks makes the components declare the tasks that they have now, and ends autoscaling. Stock workers, and the Java
// Nimbus after a hand-back, know only the declared numbers.
func (s *Stored) fixTasks(r *cluster.Record) error {
	scaled := conf.Tasks.Get(s.Conf)
	s.Conf, s.Code.Spouts, s.Code.Bolts = maps.Clone(s.Conf), maps.Clone(s.Code.Spouts), maps.Clone(s.Code.Bolts)
	delete(s.Conf, conf.Tasks.Name)
	delete(s.Conf, conf.AutoscaleMaxTasks.Name)
	r.AutoscaleSecs = 0
	for id, count := range scaled {
		err := editCommon(&s.Code, id, func(common *storm.ComponentCommon) error {
			if conf.IsJStorm(s.Conf) {
				common.ParallelismHint = new(int32(count))
			}
			settings := conf.Config{conf.TopologyTasks.Name: int64(count)}
			own, _ := stormwire.ParseConf(common.JSONConf) // ExtendConf reports an error.
			if limit, ok := conf.TopologyMaxTaskParallelism.Lookup(conf.Merge(s.Conf, own)); ok && limit < count {
				settings[conf.TopologyMaxTaskParallelism.Name] = int64(count)
			}
			return stormwire.ExtendConf(common, settings)
		})
		if err != nil {
			return fmt.Errorf("component %q: %w", id, err)
		}
	}
	return nil
}
