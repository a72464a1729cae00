package python

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func pythonOperator(t *testing.T, dir string) func() topology.Bolt {
	fixture.Need(t, "python3")
	return multilang.ManagedBolt("python3", filepath.Join(fixture.Root(t), "integration/python/testdata/operators.py"), dir)
}

func sortedLines(rows [][]topology.Value) (lines []string) {
	for _, row := range rows {
		lines = append(lines, fmt.Sprint(row))
	}
	return slices.Sorted(slices.Values(lines))
}

func orNull(n int, key topology.Value) topology.Value {
	if n%17 == 0 {
		return topology.Value{}
	}
	return key
}

// Go's operators are tested against a model, so they serve as one here.
func TestOperatorsEqualThoseOfGo(t *testing.T) {
	t.Parallel()
	fixture.Slow(t, "test-extended")
	const second, end = time.Second, 2000
	pair := func(j topology.Joined, out *topology.Collector) error {
		out.Emit(j.Left.Field("n"), j.Right.Field("n"))
		return nil
	}
	join := func(kind topology.JoinKind) topology.Join {
		return topology.Join{Left: "numbers", Right: "others", Kind: kind, Emit: pair}
	}
	equalPairs := join(topology.Inner)
	equalPairs.Emit = func(j topology.Joined, out *topology.Collector) error {
		if j.Left.Field("n").Int() != j.Right.Field("n").Int()+70 {
			return nil
		}
		return pair(j, out)
	}
	ranking := topology.Ranking{
		Before: func(a, b topology.Row) bool { return a.Field("n").Int()*7919%3001 > b.Field("n").Int()*7919%3001 },
		Emit: func(r topology.Ranked, out *topology.Collector) error {
			out.Emit(topology.Int(r.Rank), r.Row.Field("n"))
			return nil
		},
	}
	inGo := map[string]func() topology.Bolt{
		"interval":   topology.IntervalJoin(-second, second/2, join(topology.FullOuter)),
		"window":     topology.WindowJoin(topology.EventTime.Sliding(second, second*2/5), join(topology.FullOuter)),
		"latest":     topology.LatestJoin(topology.EventTime, join(topology.LeftOuter)),
		"regular":    topology.RegularJoin(equalPairs),
		"top":        topology.TopN(3, ranking),
		"window top": topology.WindowTopN(topology.EventTime.Sliding(10*second, 4*second), 3, ranking),
		"first":      topology.Deduplicate(topology.EventTime, 9*second),
	}
	top, dir := withNumbers(end, func(n int) topology.Value { return orNull(n, topology.Int(n*n/7%10-5)) }).ExactlyOnce(), t.TempDir()
	top.Spout("others", func() topology.Spout {
		return &numbers{end: end, keyOf: func(n int) topology.Value { return orNull(n, topology.Int32(int32(n%13-5))) }}
	}).Emits("key", "n").Watermarks(2 * second)
	for name, bolt := range inGo {
		for id, code := range map[string]func() topology.Bolt{name: pythonOperator(t, dir), "go " + name: bolt} {
			declared := top.Bolt(id, code).From("numbers", topology.Fields("key")).Emits("a", "b")
			if !slices.Contains([]string{"top", "window top", "first"}, name) {
				declared.From("others", topology.Fields("key"))
			}
			if name == "interval" {
				declared.Parallelism(2)
			}
			top.BoltFunc("stamped "+id, stamp).From(id, topology.Shuffle()).Emits("text")
		}
	}
	result := workertest.Run(t, top, workertest.AllowCrashes(), workertest.Timeout(3*time.Minute))
	for name := range inGo {
		if got, want := sortedLines(result.Emitted("stamped "+name)), sortedLines(result.Emitted("stamped go "+name)); !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("%s: Python has %d results, and Go %d:\n%.600s\n%.600s", name, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	if len(result.Errors) == 0 {
		t.Error("no join has crashed")
	}
}

func TestListsAndMapsAreExactThroughCrashesAndRescaling(t *testing.T) {
	t.Parallel()
	fixture.Slow(t, "test-extended")
	const keys = 5
	dir, lists, maps := t.TempDir(), [keys][]int{}, [keys][700]int{}
	for i, tasks := range []int{2, 3, 1} {
		top := withNumbers(2000*(i+1), func(n int) topology.Value { return topology.Int32(int32(n%keys - 2)) })
		top.ExactlyOnce().Set("gale.checkpoint.dir", filepath.Join(dir, "checkpoints"))
		top.Bolt("collections", pythonOperator(t, dir)).From("numbers", topology.Fields("key")).Emits("list", "map").Parallelism(tasks)
		for n := 2000 * i; n < 2000*(i+1); n++ {
			lists[n%keys] = append(lists[n%keys], n)
			maps[n%keys][n%700] += n
			maps[n%keys][(n+30)%700] = 0
		}
		var want [][]topology.Value
		for key, list := range lists {
			want = append(want, []topology.Value{sumOf(list[len(list)-150:]), sumOf(maps[key][:])})
		}
		if got := workertest.Run(t, top, workertest.AllowCrashes()).Emitted("collections"); !slices.Equal(sortedLines(got), sortedLines(want)) {
			t.Fatalf("on %d tasks, got %v, want %v", tasks, got, want)
		}
	}
}

func sumOf(numbers []int) topology.Value {
	sum := 0
	for _, n := range numbers {
		sum += n
	}
	return topology.Int(sum)
}
