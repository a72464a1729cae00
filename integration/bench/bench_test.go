//go:build linux

package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/board"
	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/integration/internal/fixture"
)

// BenchmarkShapes runs gale alone, briefly.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range append(shapes.Throughput(), shapes.ExactlyOnce) {
		b.Run(shape.Name(), func(b *testing.B) { run(b, "quick", galeDev, shape) })
	}
}

// BenchmarkPeers is the whole comparison. Command report turns its results into the tables of the docs.
func BenchmarkPeers(b *testing.B) {
	row := func(shape shapes.Shape, systems ...system) {
		b.Run(shape.Name(), func(b *testing.B) {
			for _, s := range systems {
				b.Run(s.name, func(b *testing.B) { run(b, "peers", s, shape) })
			}
		})
	}
	for _, shape := range shapes.Throughput() {
		systems := []system{gale, galeJava, stormTuned, jstormTuned}
		if shape.Workers > 1 {
			systems = append(systems, galeSync)
		} else if !shape.Acked {
			systems = append(systems, flink)
		} else if shape.Kind == shapes.WordCount {
			systems = append(systems, stormDefault) // for its memory
		}
		row(shape, systems...)
	}
	row(shapes.ExactlyOnce, gale, galeTrident, trident, flink)
	// Storm's batches only add to its latency, and the shell's rate is the child's.
	row(shapes.Shape{Kind: shapes.Shell, Acked: true, Workers: 1}, gale, stormDefault)
	row(shapes.Shape{Kind: shapes.Pystorm, Acked: true, Workers: 1}, gale, stormDefault)
	row(shapes.Shape{Kind: shapes.Latency, Acked: true, Workers: 1}, gale, galeJava, stormDefault)
	row(shapes.Shape{Kind: shapes.Latency, Acked: true, Workers: 2}, gale, galeJava, stormDefault, galeSync)
	row(shapes.Shape{Kind: shapes.Idle, Workers: 1}, gale, galeJava, stormDefault)
	b.Run(shapes.KafkaRow, func(b *testing.B) {
		for _, s := range []relayer{galeRelay, galeJavaRelay, stormRelay} {
			b.Run(s.name, func(b *testing.B) { runKafka(b, s) })
		}
	})
	pythonRows(b)
}

// BenchmarkStall watches the memory of two workers for ten minutes, behind a sink that takes nothing.
func BenchmarkStall(b *testing.B) {
	watched := galeDev
	watched.schedule = schedule{interval: 30 * time.Second, count: 20}
	run(b, "stall", watched, shapes.Shape{Kind: shapes.Stalled, Workers: 2})
}

func resultsFile(b *testing.B, name string) string {
	path := filepath.Join(fixture.Root(b), ".cache", "bench", name+".jsonl")
	fixture.Check(b, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// run measures one shape on one system, and adds the result to a file in .cache/bench.
func run(b *testing.B, file string, s system, shape shapes.Shape) {
	path := resultsFile(b, file)
	start, scripts := s.install(b), scriptsOf(b, shape)
	fixture.Sandbox(b, func() {
		// This would make storm.py write each message in four pieces.
		b.Setenv("PYTHONUNBUFFERED", "")
		shape.Dir = b.TempDir()
		for name, text := range scripts {
			fixture.Check(b, os.WriteFile(filepath.Join(shape.Dir, name), []byte(text), 0o755))
		}
		counts, err := board.Open(shape.Dir)
		fixture.Check(b, err)
		o := observer{b, shape, counts}
		r := result.Run{Row: shape.Name(), System: s.name, Settings: s.settings}

		nimbus, supervisor := start(o, s.settingsFor(shape))
		r.FirstTuple = o.awaitStart()
		o.measure(s.schedule, &r)
		if nimbus != nil {
			r.NimbusMiB, r.NimbusOwnMiB = memoryMiB(b, nimbus.Pid())
			r.SupervisorMiB, r.SupervisorOwnMiB = memoryMiB(b, supervisor.Pid())
		}
		if len(r.Placement) != shape.Workers {
			b.Fatalf("the shape ran in these processes: %q", r.Placement)
		}
		r.Checkpoints = load(&counts.Acked)
		if !shape.ExactlyOnce {
			r.Checkpoints = 0
		} else if r.Checkpoints < 2 {
			b.Fatalf("%d checkpoints were completed", r.Checkpoints)
		}
		o.stopAndCompare(&r)
		fixture.Check(b, result.Append(path, r))
	})
	runs, err := result.Read(path)
	fixture.Check(b, err)
	show(b, runs[len(runs)-1])
}

// scriptsOf returns the files that a shape needs in its directory, by name.
func scriptsOf(b *testing.B, shape shapes.Shape) map[string]string {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		fixture.Check(b, err)
		return string(text)
	}
	switch shape.Kind {
	case shapes.Shell:
		return map[string]string{"split.py": read("../testdata/stormpy/split.py"), "storm.py": fixture.StormPy(b)}
	case shapes.Pystorm:
		return map[string]string{"wordcount.py": read("testdata/wordcount.py"), "python": "#!/bin/sh\nexec '" + fixture.Streamparse(b) + "/python' \"$@\"\n"}
	}
	return nil
}

func show(b *testing.B, r result.Run) {
	// Only gale must lose nothing. The report shows what the other systems lose.
	if (r.Missing != 0 || r.Failed != 0) && strings.HasPrefix(r.System, gale.name) {
		b.Errorf("%d tuples are missing at the sink, and %d failed", r.Missing, r.Failed)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(r.Rate.Median(), "tuples/s")
	b.ReportMetric(r.Cores.Median(), "cores")
	b.ReportMetric(100*r.Stolen.Median(), "stolen-%")
	b.ReportMetric(r.WorkerMiB[0], "first-MiB")
	b.ReportMetric(r.WorkerMiB.Quantile(1), "peak-MiB")
	if r.P99 != nil {
		b.ReportMetric(r.P99.Median(), "p99-µs")
	}
}
