package stormwire

import (
	"encoding/json"
	"maps"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// Scaling returns the rebalance that gives each component in tasks that number of tasks, with an executor for
// each. present is the topology's value of [conf.Tasks].
func Scaling(present, tasks map[string]int) (storm.RebalanceOptions, error) {
	options, all := storm.RebalanceOptions{NumExecutors: map[string]int32{}}, map[string]int{}
	maps.Copy(all, present)
	for id, n := range tasks {
		all[id], options.NumExecutors[id] = n, int32(n)
	}
	text, err := json.Marshal(map[string]any{conf.Tasks.Name: all})
	options.TopologyConfOverrides = string(text)
	return options, err
}
