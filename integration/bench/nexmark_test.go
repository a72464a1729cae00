//go:build linux

package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/nexmark"
	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
)

const (
	queryMeasurement = 5 * time.Second
	jobTimeout       = 10 * time.Minute
	javaOption       = "env.java.opts.all"
	// The compilers' threads must stay, so that Meter.java can leave their time out.
	keepCompilers = "-XX:-UseDynamicNumberOfCompilerThreads"
)

var (
	// More compiler threads than the default end the warm-up sooner.
	flinkOnHeap = conf.Config{
		javaOption:                         "-Xms12g -Xmx12g -Xmn3g -XX:+UseParallelGC -XX:+UseTransparentHugePages -XX:CICompilerCount=4",
		"parallelism.default":              1,
		"pipeline.object-reuse":            true,
		"state.backend.type":               "hashmap",
		"execution.checkpointing.interval": "1s",
		// gale also pauses after a slow checkpoint.
		"execution.checkpointing.min-pause":                              "500ms",
		"execution.checkpointing.checkpoints-after-tasks-finish.enabled": false,
		"restart-strategy.type":                                          "none",
	}
	flinkOnRocksDB = conf.Config{
		javaOption:                               "-Xmx48m -XX:+UseSerialGC",
		"state.backend.type":                     "rocksdb",
		"state.backend.rocksdb.use-bloom-filter": true,
		"execution.checkpointing.incremental":    true,
		"taskmanager.memory.managed.size":        "128m",
		// Whole filters and indexes do not stay in so small a cache, and each look-up would read them again.
		"state.backend.rocksdb.memory.partitioned-index-filters": true,
		// This was a quarter faster than Snappy, which is the default.
		"state.backend.rocksdb.compression.per.level": "NO_COMPRESSION",
		"taskmanager.memory.network.min":              "4m",
		"taskmanager.memory.network.max":              "4m",
	}
	miniBatch = conf.Config{
		"table.exec.mini-batch.enabled":                             true,
		"table.exec.mini-batch.allow-latency":                       "1s",
		"table.exec.mini-batch.size":                                50_000,
		"table.exec.deduplicate.mini-batch.compact-changes-enabled": true,
	}
	miniBatched = []string{"q4", "q18"}
)

// BenchmarkNexmark runs each job to its end on gale and on Flink, and compares their results.
// GALE_BENCH_SCALE multiplies the sizes and times, and GALE_BENCH_WARM_UP is Flink's time to warm up in a query.
func BenchmarkNexmark(b *testing.B) {
	warmUp, err := time.ParseDuration(cmp.Or(os.Getenv("GALE_BENCH_WARM_UP"), "14s"))
	fixture.Check(b, err)
	scale, err := strconv.ParseFloat(cmp.Or(os.Getenv("GALE_BENCH_SCALE"), "1"), 64)
	if err != nil || scale < 0.01 {
		b.Fatal("GALE_BENCH_SCALE must be a number from 0.01 up")
	}
	path, program := resultsFile(b, "nexmark"), fixture.Build(b, "./integration/bench/nexmark/program")
	// The sandboxes use the classes that were compiled outside.
	classPath := os.Getenv("BENCH_CLASSES")
	if classPath == "" {
		sources, err := filepath.Glob("testdata/nexmark/*.java")
		fixture.Check(b, err)
		classPath = fixture.FlinkWithSQL(b).Compile(b, sources...).With("testdata/nexmark").ClassPath
		b.Setenv("BENCH_CLASSES", classPath)
	}
	for _, job := range nexmark.Jobs {
		for _, api := range job.FlinkAPIs() {
			b.Run(nexmark.Row(job.Name, api), func(b *testing.B) {
				fixture.Sandbox(b, func() {
					for _, r := range (contest{b, program, classPath, scale, warmUp}).compare(job, api) {
						fixture.Check(b, result.Append(path, r))
					}
				})
				runs, err := result.Read(path)
				fixture.Check(b, err)
				b.ReportMetric(0, "ns/op")
				for _, r := range runs[len(runs)-2:] {
					b.ReportMetric(r.PerCPUSecond().Median(), r.System+"/cpu-s")
				}
				last := runs[len(runs)-1]
				b.ReportMetric(float64(last.Events), "events")
				b.ReportMetric(last.CompilerCores, "compiler-cores")
			})
		}
	}
}

// contest is what runs a job on both systems.
type contest struct {
	b                  *testing.B
	program, classPath string
	scale              float64
	warmUp             time.Duration
}

// compare lets Flink go first, since a query has as many events as Flink takes in its time. gale then gets the same events.
func (c contest) compare(job nexmark.Job, api string) []result.Run {
	job, settings := job.Scaled(c.scale), flinkSettings(job, api)
	flink, want := c.runFlink(job, api, settings)
	job.Events, job.WarmUp = want.Events, want.WarmUp
	own, got := c.runGale(job)
	if got.Answer != want.Answer || got.Rows == 0 {
		c.b.Fatalf("for %d events, gale's results are %+v, and those of Flink's %s are %+v", job.Events, got.Answer, api, want.Answer)
	}
	own.Row, own.System = nexmark.Row(job.Name, api), "gale"
	flink.Row, flink.System, flink.Settings = own.Row, "flink", settings
	return []result.Run{own, flink}
}

func (c contest) runGale(job nexmark.Job) (result.Run, nexmark.Outcome) {
	dir, limit := c.b.TempDir(), "off"
	if job.MemoryMiB > 0 {
		limit = fmt.Sprint(job.MemoryMiB, "MiB")
	}
	return runJob(c.b, dir, "env", "GOMEMLIMIT="+limit, c.program, "-name", job.Name,
		"-events", fmt.Sprint(job.Events), "-warm-up", fmt.Sprint(job.WarmUp), "-keys", fmt.Sprint(job.Keys), "-dir", dir)
}

func (c contest) runFlink(job nexmark.Job, api string, settings conf.Config) (result.Run, nexmark.Outcome) {
	dir := c.b.TempDir()
	writeYAML(c.b, filepath.Join(dir, "config.yaml"), conf.Merge(settings, conf.Config{"execution.checkpointing.dir": "file://" + dir + "/checkpoints"}))
	millis := func(d time.Duration) string {
		if job.Keys > 0 {
			return fmt.Sprint(jobTimeout.Milliseconds())
		}
		return fmt.Sprint(int64(c.scale * float64(d.Milliseconds())))
	}
	return runJob(c.b, dir, "java", append(strings.Fields(settings[javaOption].(string)), keepCompilers, "-Djava.io.tmpdir="+dir, "-cp", c.classPath,
		"Job", api, job.Name, fmt.Sprint(job.Events), fmt.Sprint(job.WarmUp), fmt.Sprint(job.Keys), dir, millis(c.warmUp), millis(queryMeasurement))...)
}

func flinkSettings(job nexmark.Job, api string) conf.Config {
	switch {
	case job.MemoryMiB > 0:
		return conf.Merge(flinkOnHeap, flinkOnRocksDB)
	case api == nexmark.SQL && slices.Contains(miniBatched, job.Name):
		return conf.Merge(flinkOnHeap, miniBatch)
	}
	return flinkOnHeap
}

// runJob runs a program that leaves its outcome in dir.
func runJob(b *testing.B, dir, program string, args ...string) (result.Run, nexmark.Outcome) {
	ctx, cancel := context.WithTimeout(b.Context(), jobTimeout)
	defer cancel()
	began, stolen := time.Now(), stolenTime(b)
	if out, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		b.Fatalf("%s %s: %v\n%s", program, args, cmp.Or(ctx.Err(), err), out)
	}
	stolenShare := float64(stolenTime(b)-stolen) / float64(time.Since(began))
	o, err := nexmark.ReadOutcome(dir)
	fixture.Check(b, err)
	// Otherwise the kernel would write the files to the disk during the next run.
	fixture.Check(b, os.RemoveAll(dir))
	r := result.Run{Events: o.Events, Checkpoints: o.Checkpoints, CompilerCores: o.CompilerSeconds / o.Seconds}
	measurement{rate: float64(o.Events-o.WarmUp) / o.Seconds, cores: o.CPUSeconds / o.Seconds, workerMiB: o.PeakMiB, stolen: stolenShare}.addTo(&r)
	return r, o
}
