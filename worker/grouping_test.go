package worker_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// taskIndexBolt emits each input with the index of its task.
func taskIndexBolt() topology.Bolt {
	var index int
	return hooks{
		open: func(t *topology.Task) error { index = t.Index(); return nil },
		execute: func(in topology.Tuple, out *topology.Collector) error {
			out.Emit(topology.Int(index), in.Value(0))
			return nil
		},
	}
}

func shares(got *workertest.Result) []int {
	counts := make([]int, 4)
	for _, row := range got.Emitted("witness") {
		counts[row[0].Int()]++
	}
	return counts
}

func TestGroupings(t *testing.T) {
	lastTwo := topology.Custom(func(tasks []int) topology.Chooser {
		return func(values []topology.Value) []int { return tasks[2 : 2+values[0].Int()%3] }
	})
	// On two workers the spout shares one with tasks 1 and 3 of the bolt.
	for name, c := range map[string]struct {
		grouping topology.Grouping
		want     []int
	}{
		"shuffle":          {topology.Shuffle(), []int{30, 30, 30, 30}},
		"none":             {topology.None(), []int{30, 30, 30, 30}},
		"all":              {topology.All(), []int{120, 120, 120, 120}},
		"global":           {topology.Global(), []int{120, 0, 0, 0}},
		"local or shuffle": {topology.LocalOrShuffle(), []int{0, 60, 0, 60}},
		"custom":           {lastTwo, []int{0, 0, 80, 40}},
	} {
		t.Run(name, func(t *testing.T) {
			// Credit starts small, so a load-aware shuffle would soon pass over a task.
			top := topology.New().Set("topology.disable.loadaware.messaging", true)
			top.Spout("numbers", upTo(120)).Emits("n")
			top.Bolt("witness", taskIndexBolt).Parallelism(4).From("numbers", c.grouping).Emits("index", "n")
			got := workertest.Run(t, top, workertest.Workers(2))
			if !slices.Equal(shares(got), c.want) || got.Acked != 120 {
				t.Errorf("shares %v, %d acked", shares(got), got.Acked)
			}
		})
	}
}

func TestLocalFirstStaysInTheWorkerWhileThatKeepsUp(t *testing.T) {
	top := topology.New().Set("topology.max.spout.pending", 1)
	top.Spout("numbers", upTo(120)).Emits("n")
	top.Bolt("witness", taskIndexBolt).Parallelism(4).From("numbers", topology.LocalFirst()).Emits("index", "n")
	// An ack can overtake its credit while the credit is for one tuple.
	if got := shares(workertest.Run(t, top, workertest.Workers(2))); got[1]+got[3] < 100 {
		t.Error(got)
	}
}

func TestPartialKeySplitsAHotKeyInTwo(t *testing.T) {
	top := topology.New()
	top.Spout("numbers", upTo(100)).Emits("n")
	top.BoltFunc("hot", func(_ topology.Tuple, out *topology.Collector) error {
		out.Emit(topology.String("key"))
		return nil
	}).From("numbers", topology.Shuffle()).Emits("key")
	top.Bolt("witness", taskIndexBolt).Parallelism(4).From("hot", topology.PartialKey("key")).Emits("index", "key")
	if got := slices.Sorted(slices.Values(shares(workertest.Run(t, top)))); !slices.Equal(got, []int{0, 0, 50, 50}) {
		t.Error(got)
	}
}

func TestDirectEmitsReturnTheirTasks(t *testing.T) {
	var tasks []int
	top := topology.New()
	top.Spout("numbers", upTo(10)).Emits("n")
	top.Bolt("router", hooks{
		open: func(t *topology.Task) error { tasks = t.Tasks("witness"); return nil },
		execute: func(in topology.Tuple, out *topology.Collector) error {
			chosen, nobody := tasks[2], in.Task()
			got := fmt.Sprint(out.Stream("to").To(chosen).Emit(in.Value(0)))
			got += fmt.Sprint(out.Stream("to").To(nobody).Emit(in.Value(0)))
			if got != fmt.Sprintf("[%d][]", chosen) {
				t.Error(got)
			}
			return nil
		},
	}.bolt).From("numbers", topology.Shuffle()).DirectStream("to", "n")
	top.Bolt("witness", taskIndexBolt).Parallelism(4).FromStream("router", "to", topology.Direct()).Emits("index", "n")
	if got := workertest.Run(t, top); !slices.Equal(shares(got), []int{0, 0, 10, 0}) || got.Acked != 10 {
		t.Errorf("shares %v, %d acked", shares(got), got.Acked)
	}
}

// Task 1 is the spout's only local one. It takes nothing until task 0 has had more than its even share.
func TestBusyTasksArePassedOver(t *testing.T) {
	for name, grouping := range map[string]topology.Grouping{"shuffle": topology.Shuffle(), "local first": topology.LocalFirst()} {
		t.Run(name, func(t *testing.T) {
			const n = 40000
			relieved := make(chan struct{})
			top := topology.New().Set("topology.acker.executors", 0).Set("topology.executor.receive.buffer.size", 100)
			top.Spout("numbers", func() topology.Spout { return &numbers{n: n} }).Emits("n")
			top.Bolt("pair", func() topology.Bolt {
				var index, seen int
				return hooks{
					open: func(t *topology.Task) error { index = t.Index(); return nil },
					execute: func(topology.Tuple, *topology.Collector) error {
						seen++
						if index == 1 {
							<-relieved
						} else if seen == n*3/4 {
							close(relieved)
						}
						return nil
					},
				}
			}).Parallelism(2).From("numbers", grouping)
			if got := workertest.Run(t, top, workertest.Workers(2)); got.Acked != n {
				t.Errorf("%d acked", got.Acked)
			}
		})
	}
}

// The indexes are floorMod(Arrays.deepHashCode({7L, word}), 4), as OpenJDK 17 printed them.
func TestFieldsGroupingChoosesAsStormDoes(t *testing.T) {
	want := map[string]int{"the": 3, "cow": 1, "jumped": 3, "over": 2, "a": 3, "moon": 3, "雨": 2, "polygenelubricants": 2}
	top := topology.New()
	top.Spout("words", spoutOf(func(_ context.Context, out *topology.SpoutCollector) error {
		for word := range want {
			out.Emit(topology.String(word), topology.Int(7))
		}
		return topology.ErrEnd
	})).Emits("word", "n")
	top.Bolt("witness", taskIndexBolt).Parallelism(4).From("words", topology.Fields("n", "word")).Emits("index", "word")
	got := map[string]int{}
	for _, row := range workertest.Run(t, top).Emitted("witness") {
		got[row[1].String()] = row[0].Int()
	}
	if !maps.Equal(got, want) {
		t.Error(got)
	}
}
