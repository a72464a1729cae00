package python

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// numbers emits a key and a number for each number up to end. Their times are up to two seconds out of order.
type numbers struct {
	next, end int
	keyOf     func(n int) topology.Value
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next == s.end {
		return topology.ErrEnd
	}
	disorder := rand.New(rand.NewPCG(uint64(s.next), 1)).IntN(2000)
	out.SetTime(noon.Add(time.Duration(100*s.next-disorder) * time.Millisecond))
	out.Emit(s.keyOf(s.next), topology.Int(s.next))
	s.next++
	return nil
}

func (s *numbers) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(s.next)}, nil
}

func (s *numbers) Resume(positions map[string]topology.Value) error {
	if position, ok := positions["next"]; ok {
		s.next = position.Int()
	}
	return nil
}

func tenKeys(n int) topology.Value { return topology.String(fmt.Sprint("key ", n*n/7%10)) }

func withNumbers(end int, keyOf func(int) topology.Value) *topology.Topology {
	top := topology.New().Set("topology.state.checkpoint.interval.ms", 20)
	top.Spout("numbers", func() topology.Spout { return &numbers{end: end, keyOf: keyOf} }).Emits("key", "n").Watermarks(2 * time.Second)
	return top
}

// pythonBolt runs the bolt of bolts.py that has the component's id.
func pythonBolt(t *testing.T, args ...string) func() topology.Bolt {
	fixture.Need(t, "python3")
	return multilang.ManagedBolt("python3", slices.Concat([]string{filepath.Join(fixture.Root(t), "integration/python/testdata/bolts.py")}, args)...)
}

func TestEveryKindOfValueCrossesABolt(t *testing.T) {
	t.Parallel()
	decimal, err := topology.ParseDecimal("-12.50")
	fixture.Check(t, err)
	cases := []struct {
		topology.Value
		class string
	}{
		{topology.Value{}, "NoneType"}, {topology.Bool(true), "bool"}, {topology.Int64(5), "int"}, {topology.Int64(math.MinInt64), "int"},
		{topology.BigInt(new(big.Int).Lsh(big.NewInt(1), 80)), "int"}, {topology.Float64(1), "float"}, {topology.Float64(math.Inf(-1)), "float"},
		{topology.String("é\x00\xff\n😀\nend\n"), "str"}, {topology.Bytes([]byte{0, 255}), "bytes"}, {decimal, "Decimal"},
		{topology.Timestamp(noon.Add(time.Microsecond)), "datetime"}, {topology.List(decimal, topology.List()), "list"},
		{topology.Map(topology.Int64(1), topology.String("a"), topology.List(topology.Bool(false)), topology.Value{}), "dict"},
		{topology.Map(topology.String("$bytes"), topology.String("AA==")), "dict"},
	}
	top := withNumbers(len(cases), func(n int) topology.Value { return cases[n].Value })
	top.Bolt("echo", pythonBolt(t)).From("numbers", topology.Shuffle()).Emits("value", "class")
	rows := workertest.Run(t, top).Emitted("echo")
	for i, c := range cases {
		if got := rows[i]; !value.Equal(value.Value(got[0]), value.Value(c.Value)) || got[1].String() != c.class {
			t.Errorf("%v came back as %v", c.Value, got)
		}
	}
}

// oddKey returns 60 keys, most of which Python could not tell from other kinds.
func oddKey(n int) topology.Value {
	k := n % 60
	return []topology.Value{
		topology.Int32(int32(-k - 1)), topology.Int64(int64(-k - 1)), topology.String(fmt.Sprint(k)), topology.Float32(float32(k) + 0.1),
		topology.List(topology.Int32(int32(-k)), topology.Bytes([]byte{1})), topology.Timestamp(noon.Add(time.Duration(k) * 1001)),
	}[k%6]
}

func TestStateIsExactThroughCrashesAndRescaling(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, tasks := range []int{2, 3, 1} {
		end := 3000 * (i + 1)
		top := withNumbers(end, oddKey).ExactlyOnce().Set("gale.checkpoint.dir", filepath.Join(dir, "checkpoints"))
		top.Bolt("count", pythonBolt(t, dir)).From("numbers", topology.Fields("key")).Emits("count", "distinct").Parallelism(tasks)
		rows := workertest.Run(t, top, workertest.AllowCrashes()).Emitted("count")
		wrong := func(row []topology.Value) bool { return row[0].Int() != end/60 || row[1].Int() != end/60 }
		if len(rows) != 60 || slices.ContainsFunc(rows, wrong) {
			t.Fatalf("on %d tasks, the counts of %d numbers are %v", tasks, end, rows)
		}
	}
	for _, fault := range []string{"exit", "raise"} {
		_, err := os.Stat(filepath.Join(dir, fault))
		fixture.Check(t, err)
	}
}

func TestPoisonTupleBecomesADeadLetterAndCountsNowhere(t *testing.T) {
	t.Parallel()
	for fault, reason := range map[string]string{
		"raise": "ZeroDivisionError: division by zero (at bolts.py:", "exit": "exit status 1",
		"unsavable": "state cannot hold the object", "unsendable": "a value cannot be sent",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			fixture.Slow(t, "test-extended")
			top := withNumbers(1000, tenKeys).ExactlyOnce()
			top.Bolt("poisoned", pythonBolt(t, t.TempDir(), fault)).From("numbers", topology.Global()).Emits("total")
			result := workertest.Run(t, top, workertest.AllowCrashes(), workertest.Timeout(2*time.Minute))
			letters := fmt.Sprint(result.DeadLetters)
			if got := fmt.Sprint(result.Emitted("poisoned")); got != "[[998]]" || len(result.DeadLetters) != 2 || !strings.Contains(letters, reason) || !strings.Contains(letters, "it is odd") {
				t.Errorf("the total is %s, and the dead letters are %s", got, letters)
			}
		})
	}
}

// stamp adds each input's event time to it.
func stamp(in topology.Tuple, out *topology.Collector) error {
	out.Emit(topology.String(fmt.Sprint(in.Values(), in.Time())))
	return nil
}

func TestWindowsAndTimersEqualThoseOfGo(t *testing.T) {
	t.Parallel()
	const second = time.Second
	sum := topology.Aggregate[int]{
		Add:   func(sum *int, in topology.Tuple) error { *sum += in.Field("n").Int(); return nil },
		Merge: func(sum *int, later int) { *sum += later },
		Emit: func(w topology.Window, sum int, out *topology.Collector) error {
			out.Emit(w.Key.Value(0), topology.Int64(w.Count), topology.Int(sum))
			return nil
		},
	}
	inGo := map[string]func() topology.Bolt{
		"tumbling": topology.Windowed(topology.EventTime.Tumbling(7*second).Offset(2*second), sum),
		"sliding":  topology.Windowed(topology.EventTime.Sliding(10*second, 3*second), sum),
		"gaps":     topology.Windowed(topology.EventTime.Sliding(2*second, 5*second), sum),
		"session":  topology.Windowed(topology.EventTime.Session(second), sum),
		"by count": topology.Windowed(topology.SlidingCount(5, 2), sum),
		"timeouts": func() topology.Bolt { return &timeouts{} },
	}
	top, dir := withNumbers(5000, tenKeys).ExactlyOnce(), t.TempDir()
	for name, bolt := range inGo {
		for id, code := range map[string]func() topology.Bolt{name: pythonBolt(t, dir), "go " + name: bolt} {
			top.Bolt(id, code).From("numbers", topology.Fields("key")).Emits("key", "count", "sum")
			top.BoltFunc("stamped "+id, stamp).From(id, topology.Shuffle()).Emits("text")
		}
	}
	result := workertest.Run(t, top, workertest.AllowCrashes(), workertest.Timeout(3*time.Minute))
	sorted := func(id string) (rows []string) {
		for _, row := range result.Emitted("stamped " + id) {
			rows = append(rows, row[0].String())
		}
		return slices.Sorted(slices.Values(rows))
	}
	for name := range inGo {
		if got, want := sorted(name), sorted("go "+name); !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("%s: Python has %d results, and Go %d:\n%.600s\n%.600s", name, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

type timeouts struct{ silence *topology.Timers }

func (b *timeouts) Open(task *topology.Task) error {
	b.silence = topology.NewTimers(task, "silence", topology.EventTime, func(key topology.Key, _ time.Time, out *topology.Collector) error {
		out.Emit(key.Value(0), topology.Int(1), topology.Int(0))
		return nil
	})
	return nil
}

func (b *timeouts) Execute(in topology.Tuple, _ *topology.Collector) error {
	if in.Field("n").Int() < 50 {
		b.silence.Set(in.Key(), in.Time().Add(400*time.Second))
	}
	return nil
}

func TestEmitsDoNotWaitBehindABlockedCall(t *testing.T) {
	t.Parallel()
	top, dir := withNumbers(1000, tenKeys), t.TempDir()
	top.Bolt("blocking", pythonBolt(t, dir)).From("numbers", topology.Shuffle()).Emits("n")
	passed := 0
	top.BoltFunc("unblock", func(in topology.Tuple, _ *topology.Collector) error {
		passed++
		if in.Value(0).Int() == 900 {
			return os.Mkdir(filepath.Join(dir, "seen"), 0o700)
		}
		return nil
	}).From("blocking", topology.Shuffle())
	workertest.Run(t, top)
	if passed != 1000 {
		t.Errorf("%d tuples have passed", passed)
	}
}

func TestPystormBoltKeepsItsCountThroughAKill(t *testing.T) {
	t.Parallel()
	python, script := filepath.Join(fixture.Streamparse(t), "python"), filepath.Join(fixture.Root(t), "integration/python/testdata/counter.py")
	top := withNumbers(600, func(int) topology.Value { return topology.Int32(-7) }).ExactlyOnce()
	top.Bolt("count", multilang.ManagedBolt(python, script, t.TempDir())).From("numbers", topology.Fields("key")).Emits("key", "count")
	result := workertest.Run(t, top, workertest.AllowCrashes())
	rows := result.Emitted("count")
	if last := rows[len(rows)-1]; len(rows) != 600 || last[1].Int() != 600 || last[0].Kind() != topology.KindInt32 || len(result.Errors) == 0 {
		t.Errorf("the last of %d counts is %v, after the errors %v", len(rows), last, result.Errors)
	}
}
