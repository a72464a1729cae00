package model

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/conf"
)

func TestNumber(t *testing.T) {
	consumers := []any{map[string]any{"class": "X", "parallelism.hint": "2"}, map[string]any{"class": "X"}}
	for _, c := range []struct {
		components []Component
		cfg        conf.Config
		want       string
	}{
		{[]Component{{ID: "a", Parallelism: 2}, {ID: "Z"}}, conf.Config{"topology.workers": 3}, "[{Z 1 1} {__acker 2 4} {a 5 6}]"},
		{[]Component{{ID: "\uff21"}, {ID: "😀"}}, conf.Config{"topology.acker.executors": 0}, "[{😀 1 1} {\uff21 2 2}]"},
		{
			[]Component{{ID: "a"}, {ID: "b", Conf: conf.Config{"topology.tasks": 9}}, {ID: "c", Parallelism: 2, Conf: conf.Config{"topology.tasks": nil}}},
			conf.Config{"topology.tasks": 3, "topology.max.task.parallelism": 5},
			"[{__acker 1 1} {a 2 4} {b 5 9} {c 10 11}]",
		},
		{
			[]Component{{ID: "a"}},
			conf.Config{"topology.eventlogger.executors": nil, "topology.metrics.consumer.register": consumers},
			"[{__acker 1 1} {__eventlogger 2 2} {__metrics_X 3 4} {__metrics_X#2 5 5} {a 6 6}]",
		},
		{[]Component{{ID: "a", Parallelism: MaxTasks}}, nil, "passes the limit of 65536"},
		{[]Component{{ID: "a"}}, conf.Config{"topology.tasks": 0}, "has no tasks"},
	} {
		if got := fmt.Sprint(Number(&Topology{c.components}, c.cfg)); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestExecutorsCoverTheTasksWithTheLargerOnesFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, wanted := rapid.Int32Range(1, 50).Draw(t, "tasks"), rapid.Int32Range(1, 60).Draw(t, "executors")
		tasks := []ComponentTasks{{Component: "c", First: 7, Last: 6 + count}}
		executors := Executors(tasks, map[string]int32{"c": wanted})
		next, runs := int32(7), min(count, wanted)
		for i, e := range executors {
			size := (count - int32(i) + runs - 1) / runs
			if e.First != next || e.Last != next+size-1 || ComponentOf(tasks, e.Last) != "c" {
				t.Fatalf("executor %d of %v", i, executors)
			}
			next += size
		}
		if next != 7+count || ComponentOf(tasks, 6)+ComponentOf(tasks, next) != "" {
			t.Fatalf("%v do not end with the tasks", executors)
		}
	})
}

func TestValidate(t *testing.T) {
	for want, spoil := range map[string]func(spout, bolt *Component){
		"<nil>":                 func(_, _ *Component) {},
		"two components":        func(_, b *Component) { b.ID = "s" },
		`component id "__b"`:    func(_, b *Component) { b.ID = "__b" },
		"takes 1 to":            func(_, b *Component) { b.ID = "" },
		`stream id "__x"`:       func(_, b *Component) { b.Streams = []Stream{{ID: "__x"}} },
		"declares stream":       func(s, _ *Component) { s.Streams = append(s.Streams, s.Streams[0]) },
		"two fields":            func(s, _ *Component) { s.Streams[0].Fields = []string{"f", "f"} },
		"may not have inputs":   func(s, b *Component) { s.Inputs = b.Inputs },
		"parallelism is -1":     func(s, _ *Component) { s.Parallelism = -1 },
		"subscribes twice":      func(_, b *Component) { b.Inputs = append(b.Inputs, b.Inputs[0]) },
		"no such component":     func(_, b *Component) { b.Inputs[0].Component = "x" },
		`"s" does not declare`:  func(_, b *Component) { b.Inputs[0].Stream = "x" },
		`groups by field "nil"`: func(_, b *Component) { b.Inputs[0].Grouping.Fields = []string{"nil"} },
	} {
		topology := &Topology{[]Component{
			{ID: "s", Role: Spout, Streams: []Stream{{ID: DefaultStream, Fields: []string{"f"}}}},
			{ID: "b", Role: Bolt, Inputs: []Input{{"s", DefaultStream, Grouping{Fields, []string{"f"}}}}},
		}}
		spoil(&topology.Components[0], &topology.Components[1])
		if got := fmt.Sprint(Validate(topology)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestValidateName(t *testing.T) {
	for name, allowed := range map[string]bool{
		"word count-2": true, "词频": true, "$(x)'": true,
		"": false, "a.b": false, "a/b": false, "a:b": false, `a\b`: false, "a\n": false, "😀": false, "\xff": false,
		strings.Repeat("n", maxNameSize+1): false,
	} {
		if err := ValidateName(name); (err == nil) != allowed {
			t.Errorf("%q: %v", name, err)
		}
	}
}
