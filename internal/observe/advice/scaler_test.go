package advice

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// chain models a spout and bolts in a row, under backpressure.
type chain struct {
	costs, yields []float64
	tasks         []int
	reports       bool
	input, lag    float64
}

const window = 60

// snapshot simulates one interval. Each measured cost is off by up to a twentieth.
func (m *chain) snapshot(t *rapid.T) *Snapshot {
	wanted := m.input + m.lag/window
	passed, volume := wanted, 1.0
	for i, cost := range m.costs {
		passed, volume = min(passed, float64(m.tasks[i])/cost/volume), volume*m.yields[i]
	}
	m.lag = max(m.lag+(m.input-passed)*window, 0)
	reader := Task{Rate: passed}
	if passed < wanted {
		reader.Blocked = 0.9
	}
	if m.reports {
		reader.Source = &Source{Partitions: 1, Lag: int64(m.lag), Arrival: m.input}
	}
	snap := &Snapshot{Conf: conf.Config{conf.AutoscaleMaxTasks.Name: 5000}, Workers: 1, Cores: 4, Components: []*Component{
		{Component: model.Component{ID: "0", Role: model.Spout}, Count: 1, Tasks: []Task{reader}, Selectivity: map[string]float64{"s": 1}},
	}}
	for i, cost := range m.costs {
		c := &Component{Count: m.tasks[i], Selectivity: map[string]float64{"s": m.yields[i]}}
		c.ID, c.Role, c.Inputs = fmt.Sprint(i+1), model.Bolt, []model.Input{{Component: fmt.Sprint(i), Stream: "s"}}
		each, noise := passed/float64(c.Count), rapid.Float64Range(0.95, 1.05).Draw(t, "noise")
		for range c.Count {
			c.Tasks = append(c.Tasks, Task{Rate: each, Busy: min(each*cost*noise, 1)})
		}
		snap.Components, passed = append(snap.Components, c), passed*m.yields[i]
	}
	return snap
}

func TestScalerSettlesInThreeStepsAndStays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &chain{input: 1000, reports: rapid.Bool().Draw(t, "reports")}
		for volume := m.input; len(m.costs) < 1 || len(m.costs) < 3 && rapid.Bool().Draw(t, "more"); volume *= m.yields[len(m.yields)-1] {
			cost := rapid.Float64Range(0.1, 10).Draw(t, "tasks' worth") / volume
			m.costs, m.yields = append(m.costs, cost), append(m.yields, rapid.Float64Range(0.1, 10).Draw(t, "yield"))
			m.tasks = append(m.tasks, wholeTasks(volume*cost/targetUtilization))
		}
		var s Scaler
		for _, factor := range []float64{1, 4, 0.25} {
			m.input *= factor
			var steps []Step
			for range 40 {
				if step, due := s.Next(m.snapshot(t)); due {
					steps = append(steps, step)
					for i := range m.tasks {
						if n, ok := step.Tasks[fmt.Sprint(i+1)]; ok {
							m.tasks[i] = n
						}
					}
				}
			}
			if len(steps) > 3 || factor == 1 && len(steps) > 0 || m.lag > 1 {
				t.Fatalf("after a factor of %v it lags by %v, and took the steps %+v", factor, m.lag, steps)
			}
			for _, c := range m.snapshot(t).bolts() {
				if c.mean(busy) > 0.95 || c.mean(busy) < 0.25 && c.Count > 1 {
					t.Fatalf("after a factor of %v: %s", factor, c.describeLoad())
				}
			}
		}
	})
}

func TestOnlyAStepThatDidNotHelpIsUndone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for name, c := range map[string]struct {
			tasks  int
			cost   float64
			undone bool
		}{"up to the bound": {20, 1, false}, "not carried out": {19, 1, false}, "futile": {20, 20.0 / 19, true}} {
			var s Scaler
			m := &chain{input: 1000, reports: true, costs: []float64{1}, yields: []float64{1}, tasks: []int{19}}
			next := func() (Step, bool) {
				snap := m.snapshot(t)
				snap.Conf[conf.AutoscaleMaxTasks.Name] = 20
				return s.Next(snap)
			}
			if step, _ := next(); step.Tasks["1"] != 20 {
				t.Fatalf("the first step is %+v", step)
			}
			m.tasks[0], m.costs[0] = c.tasks, c.cost
			if step, _ := next(); (step.Tasks["1"] == 19) != c.undone {
				t.Fatalf("%s: the second step is %+v", name, step)
			}
		}
	})
}

func TestAJavaBoltThatMayKeepStateByKeyIsLeftAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snap := (&chain{input: 1000, costs: []float64{0.01}, yields: []float64{1}, tasks: []int{1}}).snapshot(t)
		bolt := snap.Components[1]
		bolt.Kind = model.Java
		for grouping, want := range map[model.GroupingKind]bool{model.Shuffle: false, model.LocalOrShuffle: false, model.Fields: true, model.Custom: true} {
			bolt.Inputs[0].Grouping.Kind = grouping
			if got := bolt.mayHaveUnmovableState(); got != want {
				t.Errorf("%v: got %v", grouping, got)
			}
		}
	})
}
