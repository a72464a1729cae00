package topologies

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// ScaleOptions say what [Scale] changes.
type ScaleOptions struct {
	// Tasks has the new number of tasks by component. The other components keep theirs.
	Tasks map[string]int
	// Workers is nil to keep the number of workers.
	Workers *int32
	// WaitSecs is how long tuples may drain. If it is nil, that is the message time-out.
	WaitSecs *int32
}

// Scale restarts a native topology with other numbers of tasks. Storm's rebalance cannot add tasks, so the numbers
// travel in its configuration overrides, merged with those of earlier calls.
func Scale(ctx context.Context, nimbus thrift.Caller, name string, o ScaleOptions) error {
	summary, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: name})
	if err != nil {
		return err
	}
	cfg, err := Conf(ctx, nimbus, summary.ID)
	if err != nil {
		return err
	}
	options, err := stormwire.Scaling(conf.Tasks.Get(cfg), o.Tasks)
	if err != nil {
		return err
	}
	options.WaitSecs = o.WaitSecs
	options.NumWorkers = o.Workers
	_, err = storm.Rebalance.Call(ctx, nimbus, storm.RebalanceArgs{Name: name, Options: options})
	return err
}

// ExecutorWarnings returns a warning for each component that has fewer tasks than the executors that a rebalance asks
// for. That is no error, because Storm accepts it too.
func ExecutorWarnings(ctx context.Context, nimbus thrift.Caller, name string, executors map[string]int32) (warnings []string) {
	if len(executors) == 0 {
		return nil
	}
	info, _ := Info(ctx, nimbus, name) // The rebalance will fail with the same error.
	tasks := map[string]int32{}
	for _, e := range info.Executors {
		tasks[e.ComponentID] += e.ExecutorInfo.TaskEnd - e.ExecutorInfo.TaskStart + 1
	}
	for _, id := range slices.Sorted(maps.Keys(executors)) {
		if n := tasks[id]; n > 0 && n < executors[id] {
			warnings = append(warnings, fmt.Sprintf("%q gets one executor for each task, which makes %d and not %d; "+
				"gale scale adds tasks to a topology on native workers", id, n, executors[id]))
		}
	}
	return warnings
}
