package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestJStormsWishes(t *testing.T) {
	for _, c := range []struct {
		hosts, workers  int
		asked           cluster.WorkerSpec
		want, shortfall string
	}{
		{2, 2, cluster.WorkerSpec{Constraints: []model.PlacementConstraint{{Tasks: []int32{1, 2, 3}, Host: "h1", Port: 2}}}, "h1:2 [1 2 3]", ""},
		{2, 1, cluster.WorkerSpec{Constraints: []model.PlacementConstraint{{Tasks: []int32{1}, Host: "h1"}}}, "h1:1 [1 2 3 4 5 6]", ""},
		{2, 4, cluster.WorkerSpec{Constraints: []model.PlacementConstraint{{Tasks: []int32{1, 2, 3, 4, 5}}}}, " [6]", ""},
		{1, 2, cluster.WorkerSpec{Constraints: []model.PlacementConstraint{{Tasks: []int32{1}, Host: "gone"}}}, " [1]", "task 1 is on h0"},
		{3, 5, cluster.WorkerSpec{OnePerHost: []string{"b"}}, "", ""},
		{2, 3, cluster.WorkerSpec{OnePerHost: []string{"b"}}, "", "share a host"},
	} {
		top := cluster.Topology{
			Base:   storm.StormBase{NumWorkers: int32(c.workers), ComponentExecutors: map[string]int32{"a": 3, "b": 3}},
			Record: cluster.Record{Runtime: cluster.NativeRuntime, Workers: c.asked, Tasks: []model.ComponentTasks{{Component: "a", First: 1, Last: 3}, {Component: "b", First: 4, Last: 6}}},
		}
		s := Snapshot{Topologies: []Topology{{Topology: top}}}
		for i := range c.hosts {
			s.Supervisors = append(s.Supervisors, cluster.Supervisor{ID: fmt.Sprint(i), Host: fmt.Sprint("h", i), Ports: []int32{1, 2}, Runtimes: []string{cluster.NativeRuntime}})
		}
		first, got, placed := Schedule(s)[0], "", 0
		for _, slot := range first.Assignment.Slots {
			got, placed = got+fmt.Sprintf("%s:%d %v, ", slot.Host, slot.Port, cluster.TasksOf(slot)), placed+len(slot.Executors)
		}
		s.Topologies[0].Assignment.Assignment = first.Assignment
		again := Schedule(s)[0]
		if !strings.Contains(got, c.want) || strings.Contains(got, "[]") || placed != 6 || again.Assignment.Epoch != 1 || again.Shortfall != first.Shortfall ||
			!strings.Contains(first.Shortfall, c.shortfall) || c.shortfall == "" && first.Shortfall != "" {
			t.Errorf("%+v: %s%q, and then epoch %d", c, got, first.Shortfall, again.Assignment.Epoch)
		}
	}
}
