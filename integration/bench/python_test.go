//go:build linux

package bench

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/integration/internal/fixture"
)

// pythonSystem runs the programs in testdata/python whose names end in its own.
type pythonSystem struct {
	name string
	// install runs outside the sandbox too, and returns what starts a program inside.
	install func(b *testing.B) func(program, dir string)
	// sales is the size of its backlog in Kafka, which lasts each system for several seconds.
	sales int
}

var (
	galePython = pythonSystem{"gale", installGalePython, 4_000_000}
	bytewax    = pythonSystem{"bytewax", installBytewax, 1_500_000}
	quix       = pythonSystem{"quix", installQuix, 600_000}
)

func pythonRows(b *testing.B) {
	row := func(name string, run func(*testing.B, pythonSystem, string, *result.Run), prepare func(*testing.B), systems ...pythonSystem) {
		b.Run(name, func(b *testing.B) {
			for _, s := range systems {
				b.Run(s.name, func(b *testing.B) {
					prepare(b)
					runPython(b, s, name, run)
				})
			}
		})
	}
	row(shapes.PythonWordCountRow, countWords, func(*testing.B) {}, galePython, bytewax)
	row(shapes.PythonWindowsRow, sumSales, func(b *testing.B) { fixture.Kafka(b) }, galePython, bytewax, quix)
	row(shapes.PythonLatencyRow, timeLoneTuples, func(*testing.B) {}, galePython)
}

func runPython(b *testing.B, s pythonSystem, row string, measure func(*testing.B, pythonSystem, string, *result.Run)) {
	path := resultsFile(b, "peers")
	s.install(b)
	fixture.Sandbox(b, func() {
		dir, r := b.TempDir(), result.Run{Row: row, System: s.name}
		b.Setenv("BENCH_DIR", dir)
		b.Setenv("PYTHONDONTWRITEBYTECODE", "1")
		measure(b, s, dir, &r)
		fixture.Check(b, result.Append(path, r))
	})
	runs, err := result.Read(path)
	fixture.Check(b, err)
	last := runs[len(runs)-1]
	show(b, last)
	b.ReportMetric(last.PerCPUSecond().Median(), "tuples/cpu-s")
	b.ReportMetric(last.P50.Median(), "p50-µs")
}

func pythonProgram(b *testing.B, name string) string {
	return filepath.Join(fixture.Root(b), "integration/bench/testdata/python", name+".py")
}

func installGalePython(b *testing.B) func(program, dir string) {
	binary := fixture.ShippedGale(b)
	return func(program, dir string) {
		startGale(b, binary, "dev").UntilPrinted("Nimbus is ready")
		none := fixture.WriteFile(b, filepath.Join(dir, "storm.yaml"), "")
		fixture.Run(b, exec.Command(binary, "--config", none, "submit", pythonProgram(b, program+"_gale"), "shape"))
	}
}

// installBytewax gives Bytewax a snapshot each second, as gale has.
func installBytewax(b *testing.B) func(program, dir string) {
	python := filepath.Join(fixture.Python(b, "bytewax", "bytewax==0.21.1\nconfluent-kafka==2.12.2\norjson==3.13.0\n"), "python")
	return func(program, dir string) {
		fixture.Run(b, exec.Command(python, "-m", "bytewax.recovery", dir, "1"))
		cmd := exec.Command(python, "-m", "bytewax.run", program+"_bytewax", "-r", dir, "-s", "1", "-b", "0")
		cmd.Dir = filepath.Dir(pythonProgram(b, program))
		fixture.Start(b, "bytewax", cmd)
	}
}

func installQuix(b *testing.B) func(program, dir string) {
	python := filepath.Join(fixture.Python(b, "quix", "quixstreams==3.28.1\n"), "python")
	return func(program, _ string) {
		fixture.Start(b, "quix", exec.Command(python, pythonProgram(b, program+"_quix")))
	}
}

// measureProcesses is measureInterval for all processes of the sandbox but the benchmark and the broker.
func measureProcesses(b *testing.B, wait func() int64) measurement {
	var pids []int
	for _, p := range fixture.Processes(b) {
		if p.Pid != os.Getpid() && !slices.Contains(p.Args, "kafka.Kafka") {
			pids = append(pids, p.Pid)
		}
	}
	return measureInterval(b, pids, wait)
}

func countWords(b *testing.B, s pythonSystem, dir string, r *result.Run) {
	const stop, emitted, counted = 0, 8, 16 // See counters.py.
	counters, err := os.OpenFile(fixture.WriteFile(b, filepath.Join(dir, "counters"), string(make([]byte, 24))), os.O_RDWR, 0)
	fixture.Check(b, err)
	defer counters.Close()
	read := func(offset int64) int64 {
		var cell [8]byte
		_, err := counters.ReadAt(cell[:], offset)
		fixture.Check(b, err)
		return int64(binary.NativeEndian.Uint64(cell[:]))
	}
	s.install(b)("wordcount", dir)
	fixture.Until(b, "words are emitted", func() bool { return read(emitted) > 0 })
	time.Sleep(galeSchedule.warmUp)
	for _, m := range galeSchedule.take(func() measurement {
		return measureProcesses(b, func() int64 {
			before := read(emitted)
			time.Sleep(galeSchedule.interval)
			return read(emitted) - before
		})
	}) {
		m.addTo(r)
	}
	_, err = counters.WriteAt([]byte{1}, stop)
	fixture.Check(b, err)
	fixture.Until(b, "all words are counted", func() bool { return read(counted) == read(emitted) })
}

func timeLoneTuples(b *testing.B, s pythonSystem, dir string, r *result.Run) {
	s.install(b)("latency", dir)
	var micros result.Series
	file := filepath.Join(dir, "latencies")
	time.Sleep(galeSchedule.warmUp)
	measureProcesses(b, func() int64 {
		fixture.Until(b, "all tuples have arrived", func() bool {
			text, err := os.ReadFile(file)
			return err == nil && json.Unmarshal(text, &micros) == nil
		})
		return int64(len(micros))
	}).addTo(r)
	r.P50, r.P99 = result.Series{micros.Median()}, result.Series{micros.Quantile(0.99)}
}
