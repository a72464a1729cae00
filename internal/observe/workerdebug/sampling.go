package workerdebug

import (
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Sampling returns the percentage of each of the user's components that is being sampled.
func Sampling(info storm.TopologyInfo) map[string]float64 {
	work := gale.TopologyWork{ID: info.ID, Debug: info.ComponentDebug}
	for _, e := range info.Executors {
		if !model.IsSystem(e.ComponentID) {
			work.Tasks = append(work.Tasks, model.ComponentTasks{Component: e.ComponentID})
		}
	}
	return workerlink.ControlsOf(work, 0).Sampling
}
