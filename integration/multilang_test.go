package integration

import (
	"context"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// pythonRelays returns, by library, a bolt that emits what it gets. Python is held to ASCII.
func pythonRelays(t testing.TB) map[string]func() topology.Bolt {
	python := filepath.Join(fixture.Streamparse(t), "python")
	relay := func(script string) func() topology.Bolt {
		return multilang.Bolt("env", "LC_ALL=C", "PYTHONUTF8=0", "PYTHONDONTWRITEBYTECODE=1", python, script)
	}
	return map[string]func() topology.Bolt{
		"storm.py": relay(filepath.Join(stormPyScripts(t), "relay.py")),
		"pystorm":  relay("testdata/pystorm/relay.py"),
	}
}

// relayAll sends values through the bolt "relay", tracked, and ends once hold, if not nil, is closed.
func relayAll(newBolt func() topology.Bolt, values []topology.Value, hold chan struct{}) (*topology.Topology, *topology.BoltSpec) {
	t := topology.New().Set("topology.max.spout.pending", 1000)
	t.Spout("values", func() topology.Spout {
		return topology.SpoutFunc(func(ctx context.Context, out *topology.SpoutCollector) error {
			if len(values) > 0 {
				out.Track(values[0]).Emit(values[0])
				values = values[1:]
				return nil
			}
			if hold != nil {
				select {
				case <-hold:
				case <-ctx.Done():
					return nil
				}
			}
			return topology.ErrEnd
		})
	}).Emits("value")
	return t, t.Bolt("relay", newBolt).From("values", topology.Shuffle()).Emits("value")
}

func TestPythonLibrariesKeepValuesAndReportErrors(t *testing.T) {
	huge := new(big.Int).Exp(big.NewInt(10), big.NewInt(30), nil)
	values := []topology.Value{
		topology.String("风暴 😀"), topology.String("print"), topology.String("\nend\n"), topology.Int32(-1), topology.Int64(1<<53 + 1),
		topology.BigInt(new(big.Int).Lsh(big.NewInt(1), 63)), topology.BigInt(huge), topology.Float64(1), topology.Float64(1e30),
		topology.Map(topology.String("k"), topology.List(topology.Bool(true), topology.Value{})),
	}
	for library, relay := range pythonRelays(t) {
		t.Run(library, func(t *testing.T) {
			top, _ := relayAll(relay, append(slices.Clone(values), topology.String("raise")), nil)
			// pystorm ends its process after an exception.
			r := workertest.Run(t, top, workertest.Workers(2), workertest.AllowCrashes())
			if got := slices.Concat(r.Emitted("relay")...); !slices.EqualFunc(got, values, topology.Value.Equal) {
				t.Errorf("emitted %v, want %v", got, values)
			}
			if r.Acked != int64(len(values)) || r.Failed != 1 {
				t.Errorf("%d acked and %d failed", r.Acked, r.Failed)
			}
			wantMatch(t, strings.Join(r.Errors, "\n"), "ValueError: told to raise")
		})
	}
}

func TestIdlePythonBoltsTakeTicksAndHeartbeats(t *testing.T) {
	for library, relay := range pythonRelays(t) {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			ticked := make(chan struct{})
			top, spec := relayAll(relay, nil, ticked)
			spec.Set("topology.tick.tuple.freq.secs", 3)
			top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
				if in.Value(0).Int() == 3 && ticked != nil {
					close(ticked)
					ticked = nil
				}
				return nil
			}).From("relay", topology.Shuffle())
			if r := workertest.Run(t, top); len(r.Errors) > 0 {
				t.Error(r.Errors)
			}
		})
	}
}

func BenchmarkPythonRelay(b *testing.B) {
	for library, relay := range pythonRelays(b) {
		b.Run(library, func(b *testing.B) {
			top, _ := relayAll(relay, slices.Repeat([]topology.Value{topology.String("word")}, b.N), nil)
			r := workertest.Run(b, top)
			b.ReportMetric(float64(r.Acked)/b.Elapsed().Seconds(), "tuples/s")
		})
	}
}

// BenchmarkPythonSplit is the shell word count: storm.py waits for task ids after each word.
func BenchmarkPythonSplit(b *testing.B) {
	const words = 10
	sentence := topology.String(strings.Repeat("word ", words))
	split := multilang.Bolt(filepath.Join(fixture.Streamparse(b), "python"), filepath.Join(stormPyScripts(b), "split.py"))
	top, _ := relayAll(split, slices.Repeat([]topology.Value{sentence}, b.N/words+1), nil)
	top.BoltFunc("count", func(topology.Tuple, *topology.Collector) error { return nil }).From("relay", topology.Fields("value")).Parallelism(2)
	cpu := func(who int) float64 {
		var usage syscall.Rusage
		fixture.Check(b, syscall.Getrusage(who, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / float64(b.N)
	}
	worker, child := cpu(syscall.RUSAGE_SELF), cpu(syscall.RUSAGE_CHILDREN)
	b.ResetTimer()
	workertest.Run(b, top)
	b.ReportMetric(cpu(syscall.RUSAGE_SELF)-worker, "worker-cpu-ns/op")
	b.ReportMetric(cpu(syscall.RUSAGE_CHILDREN)-child, "child-cpu-ns/op")
}
