package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func pystormCommand(t *testing.T, class, serializer string) (command string, args []string) {
	return "env", []string{"PYTHONDONTWRITEBYTECODE=1", filepath.Join(fixture.Streamparse(t), "python"), "testdata/pystorm/components.py", class, serializer}
}

// throughPystorm sends values through the bolt "relay", which is a class of components.py.
func throughPystorm(t *testing.T, class, serializer string, values ...topology.Value) *topology.Topology {
	command, args := pystormCommand(t, class, serializer)
	top, _ := relayAll(multilang.Bolt(command, args...), values, nil)
	return top.Set("topology.multilang.serializer", serializer)
}

func numbersUpTo(n int) (numbers []topology.Value) {
	for i := range n {
		numbers = append(numbers, topology.Int(i))
	}
	return numbers
}

func TestPystormBatchesUnlessItsIOIsChanged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		class, serializer string
		offered, want     bool
	}{
		{"Protocol", "json", true, true},
		{"Protocol", "msgpack", true, true},
		{"Protocol", "json", false, false},
		{"Shortcuts", "json", true, true},
		{"Shortcuts", "msgpack", true, true},
		{"OwnEmit", "json", true, true},
		{"OwnIO", "json", true, false},
	} {
		top := throughPystorm(t, c.class, c.serializer, topology.Int(1)).Set("gale.shell.batched", c.offered)
		if got := workertest.Run(t, top).Emitted("relay"); len(got) != 1 || got[0][0].Bool() != c.want {
			t.Errorf("%+v: it emitted %v", c, got)
		}
	}
}

func TestAnUnknownReleaseOfPystormKeepsStormsProtocol(t *testing.T) {
	t.Parallel()
	installed, _ := filepath.Glob(filepath.Join(fixture.Streamparse(t), "../lib/*/site-packages/pystorm"))
	dir := t.TempDir()
	fixture.Check(t, os.CopyFS(filepath.Join(dir, "pystorm"), os.DirFS(installed[0])))
	fixture.WriteFile(t, filepath.Join(dir, "pystorm", "version.py"), "__version__ = '9.0.0'\nVERSION = (9, 0, 0)\n")
	top := throughPystorm(t, "Protocol", "json", topology.Int(1)).Set("gale.shell.environment", map[string]any{"PYTHONPATH": dir})
	if got := workertest.Run(t, top).Emitted("relay"); len(got) != 1 || got[0][0].Bool() {
		t.Errorf("it emitted %v", got)
	}
}

func TestPystormEmitsTheSameOnBothProtocols(t *testing.T) {
	t.Parallel()
	const n = 1000
	for _, serializer := range []string{"json", "msgpack"} {
		emitted := map[bool][]string{}
		for _, batched := range []bool{true, false} {
			r := workertest.Run(t, throughPystorm(t, "Mixed", serializer, numbersUpTo(n)...).Set("gale.shell.batched", batched))
			for _, tuple := range r.Emitted("relay") {
				emitted[batched] = append(emitted[batched], fmt.Sprint(tuple[0].Kind(), tuple[0]))
			}
			if r.Acked != n || len(r.Errors) > 0 || len(emitted[batched]) < n {
				t.Fatalf("%s: %d are acked, %d emitted, and the errors are %q", serializer, r.Acked, len(emitted[batched]), r.Errors)
			}
		}
		if diff := cmp.Diff(emitted[false], emitted[true]); diff != "" {
			t.Errorf("%s, -Storm's +batched:\n%s", serializer, diff)
		}
	}
}

func TestUnusualWaysToEmitAreKept(t *testing.T) {
	t.Parallel()
	for _, class := range []string{"WithMixin", "WithHook", "WithProcess"} {
		if got := workertest.Run(t, throughPystorm(t, class, "json", numbersUpTo(4)...)).Emitted("relay"); fmt.Sprint(got) != "[[0] [2] [4] [6]]" {
			t.Errorf("%s has emitted %v", class, got)
		}
	}
}

// A crash or a stop would lose those that wait.
func TestFewUntrackedTuplesWaitInABatchingChild(t *testing.T) {
	t.Parallel()
	waiting := workertest.Run(t, throughPystorm(t, "Stalling", "json", numbersUpTo(9000)...).Set("topology.acker.executors", 0)).Emitted("relay")
	// The child's estimate is too high by the heartbeats.
	if len(waiting) != 4 || slices.ContainsFunc(waiting, func(tuple []topology.Value) bool { return tuple[0].Int() > 200 }) {
		t.Errorf("these many have waited: %v", waiting)
	}
}

func TestABatchedEmitLeavesWhileItsBoltBlocks(t *testing.T) {
	t.Parallel()
	top := throughPystorm(t, "Blocking", "json", topology.String(t.TempDir()+"/first"), topology.String(t.TempDir()+"/second"))
	top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		return os.WriteFile(in.Value(0).String(), nil, 0o600)
	}).From("relay", topology.Shuffle())
	if r := workertest.Run(t, top); r.Acked != 2 {
		t.Errorf("%d are acked", r.Acked)
	}
}

func TestAForkRepeatsNoBatchedEmit(t *testing.T) {
	t.Parallel()
	numbers := numbersUpTo(20)
	if got := slices.Concat(workertest.Run(t, throughPystorm(t, "Forking", "json", numbers...)).Emitted("relay")...); fmt.Sprint(got) != fmt.Sprint(numbers) {
		t.Errorf("it emitted %v", got)
	}
}

func TestAWrongEmitOfPystormNamesItsLineAndItsTuple(t *testing.T) {
	t.Parallel()
	r := workertest.Run(t, throughPystorm(t, "TooWide", "json", topology.String("the input")), workertest.AllowCrashes())
	errors := strings.Join(r.Errors, "\n")
	wantMatch(t, errors, `components.py", line \d+, in process`, "value='the input'", `emit of 2 values on the stream 'default', which has the 1 fields \['value'\]`)
	if strings.Contains(errors, "goroutine") || r.Failed != 1 {
		t.Errorf("%d have failed, with %s", r.Failed, errors)
	}
}

func TestABatchingSpoutKeepsItsLimitAndGetsEveryOutcome(t *testing.T) {
	t.Parallel()
	const n, limit = 3000, 50
	for _, serializer := range []string{"json", "msgpack"} {
		var mu sync.Mutex
		arrived := map[int64]int{}
		top := topology.New().Set("test.count", n).Set("topology.max.spout.pending", limit).Set("topology.multilang.serializer", serializer)
		command, args := pystormCommand(t, "Numbers", serializer)
		top.Spout("numbers", multilang.Spout(command, args...)).Emits("n")
		top.Bolt("sink", func() topology.Bolt {
			return topology.BoltFunc(func(in topology.Tuple, out *topology.Collector) error {
				mu.Lock()
				defer mu.Unlock()
				number := in.Value(0).Int64()
				arrived[number]++
				if number%7 == 0 && arrived[number] == 1 {
					out.Fail(in.Keep())
				}
				return nil
			})
		}).From("numbers", topology.Shuffle())
		const failures = (n + 6) / 7
		r := workertest.Run(t, top, workertest.Until(func() bool {
			mu.Lock()
			defer mu.Unlock()
			arrivals := 0
			for _, times := range arrived {
				arrivals += times
			}
			return arrivals >= n+failures
		}))
		if r.Acked != n || r.Failed != failures || r.Metric("numbers", "acks") != n || r.Metric("numbers", "most") > limit {
			t.Errorf("%s: %d are acked and %d failed; the spout has had %v acks, and up to %v pending",
				serializer, r.Acked, r.Failed, r.Metric("numbers", "acks"), r.Metric("numbers", "most"))
		}
	}
}

// The killed child takes its last acks with it, so the first tuple without an ack is not the cause.
func TestTheTupleThatKillsABatchingChildBecomesTheDeadLetter(t *testing.T) {
	t.Parallel()
	const poison = 1777
	top := topology.New().Set("gale.exactly.once", true).Set("gale.shell.stateless", true).Set("test.poison", poison)
	top.Spout("numbers", func() topology.Spout { return &upTo{end: 2000} }).Emits("value")
	command, args := pystormCommand(t, "Dying", "json")
	top.Bolt("dying", multilang.Bolt(command, args...)).From("numbers", topology.Shuffle())
	letters := workertest.Run(t, top, workertest.AllowCrashes(), workertest.Timeout(3*time.Minute)).DeadLetters
	if len(letters) != 1 || !strings.Contains(fmt.Sprint(letters[0].Record), fmt.Sprint(poison)) {
		t.Errorf("the dead letters are %+v", letters)
	}
}
