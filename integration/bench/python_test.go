//go:build linux

package bench

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/integration/internal/fixture"
)

// pythonSystem runs the programs in testdata/python whose names end in its own.
type pythonSystem struct {
	name string
	// install runs outside the sandbox too, and returns what starts a program inside.
	install func(b *testing.B) func(program, dir string)
}

var (
	galePython = pythonSystem{"gale", installGalePython}
	bytewax    = pythonSystem{"bytewax", installBytewax}
	quix       = pythonSystem{"quix", installQuix}
)

// pythonRows compares systems that take turns, since the load on a shared host changes within seconds.
func pythonRows(b *testing.B) {
	row := func(name string, measure func(*testing.B, ...pythonSystem) []result.Run, systems ...pythonSystem) {
		b.Run(name, func(b *testing.B) {
			path := resultsFile(b, "peers")
			for _, s := range systems {
				s.install(b)
			}
			if name == shapes.PythonWindowsRow {
				fixture.Kafka(b)
			}
			fixture.Sandbox(b, func() {
				b.Setenv("PYTHONDONTWRITEBYTECODE", "1")
				for i, r := range measure(b, systems...) {
					r.Row, r.System = name, systems[i].name
					fixture.Check(b, result.Append(path, r))
				}
			})
			runs, err := result.Read(path)
			fixture.Check(b, err)
			b.ReportMetric(0, "ns/op")
			for _, r := range runs[len(runs)-len(systems):] {
				if r.P99 != nil {
					b.ReportMetric(r.P50.Median(), "p50-µs")
					b.ReportMetric(r.P99.Median(), "p99-µs")
				} else {
					b.ReportMetric(r.PerCPUSecond().Median(), r.System+"/cpu-s")
				}
			}
		})
	}
	row(shapes.PythonWordCountRow, countWords, galePython, bytewax)
	row(shapes.PythonWindowsRow, sumSales, galePython, bytewax, quix)
	row(shapes.PythonLatencyRow, timeLoneTuples, galePython)
}

// start runs a program that has dir to itself. Its processes are known by that directory in their environment.
func (s pythonSystem) start(b *testing.B, program, dir string) (pids func() []int) {
	b.Setenv("BENCH_DIR", dir)
	s.install(b)(program, dir)
	return func() (pids []int) {
		for _, p := range fixture.Processes(b) {
			if p.Getenv("BENCH_DIR") == dir {
				pids = append(pids, p.Pid)
			}
		}
		return pids
	}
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

func countWords(b *testing.B, systems ...pythonSystem) []result.Run {
	const stop, emitted, counted = 0, 8, 16 // See counters.py.
	var rivals []rival
	var checks []func()
	for _, s := range systems {
		dir := b.TempDir()
		counters, err := os.OpenFile(fixture.WriteFile(b, filepath.Join(dir, "counters"), string(make([]byte, 24))), os.O_RDWR, 0)
		fixture.Check(b, err)
		b.Cleanup(func() { _ = counters.Close() })
		read := func(offset int64) int64 {
			var cell [8]byte
			_, err := counters.ReadAt(cell[:], offset)
			fixture.Check(b, err)
			return int64(binary.NativeEndian.Uint64(cell[:]))
		}
		rivals = append(rivals, warmUp(b, s.start(b, "wordcount", dir), func() int64 { return read(emitted) }))
		checks = append(checks, func() {
			_, err := counters.WriteAt([]byte{1}, stop)
			fixture.Check(b, err)
			fixture.Until(b, s.name+" has counted all words", func() bool { return read(counted) == read(emitted) })
		})
	}
	runs := takeTurns(b, rivals)
	for _, check := range checks {
		check()
	}
	return runs
}

func timeLoneTuples(b *testing.B, systems ...pythonSystem) (runs []result.Run) {
	for _, s := range systems {
		dir := b.TempDir()
		s.start(b, "latency", dir)
		var micros result.Series
		fixture.Until(b, "all tuples have arrived", func() bool {
			text, err := os.ReadFile(filepath.Join(dir, "latencies"))
			return err == nil && json.Unmarshal(text, &micros) == nil
		})
		runs = append(runs, result.Run{P50: result.Series{micros.Median()}, P99: result.Series{micros.Quantile(0.99)}})
	}
	return runs
}
