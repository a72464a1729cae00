package admission

import (
	"slices"
	"testing"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/model"
)

func TestMoveToStockWorkersKeepsScaledTasks(t *testing.T) {
	p, running, jar := admit(t, nil, `{"gale.tasks": {"count": 7}, "gale.autoscale.max.tasks": 9, "topology.max.task.parallelism": 5}`)
	// The submit has declared what gale.tasks said then; this is a later gale scale.
	running.Conf["gale.tasks"] = map[string]any{"count": int64(8), "words": int64(2)}
	stored := Stored{Code: running.Code, Conf: running.Conf, JarPath: jar}
	number := func() []model.ComponentTasks {
		topology, err := stormwire.ToModel(&stored.Code)
		check(t, err)
		tasks, err := model.Number(topology, stored.Conf)
		check(t, err)
		return tasks
	}
	before := number()
	record, err := p.ChangeRuntime(&stored, running.Record, "storm")
	check(t, err)
	if after := number(); !slices.Equal(before, after) || stored.Conf["gale.tasks"] != nil || record.AutoscaleSecs != 0 {
		t.Errorf("the tasks were %v and are %v, with gale.tasks %v and autoscaling each %d s", before, after, stored.Conf["gale.tasks"], record.AutoscaleSecs)
	}
}
