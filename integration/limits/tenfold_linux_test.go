package limits

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// BenchmarkTenfold logs the cost of a usual size and of ten times that, and fails if it grows by more than twenty.
func BenchmarkTenfold(b *testing.B) {
	gale := fixture.ShippedGale(b)
	fixture.Sandbox(b, func() {
		onDaemon := func(work func(d daemon, size int)) func(int) (float64, float64) {
			return func(size int) (seconds, mebibytes float64) {
				d := startDaemon(b, gale, "-n 16384")
				secondsBefore, mebibytesBefore := d.usage()
				work(d, size)
				seconds, mebibytes = d.usage()
				d.process.Signal(syscall.SIGINT)
				fixture.Check(b, d.process.Wait())
				return seconds - secondsBefore, mebibytes - mebibytesBefore
			}
		}
		for _, c := range []struct {
			what  string
			usual int
			cost  func(size int) (seconds, mebibytes float64)
		}{
			{"MiB of a jar", 50, onDaemon(runJar)},
			{"components", 200, onDaemon(runComponents)},
			{"connections", 500, onDaemon(callOnEach)},
			{"KiB of a tuple", 100, func(size int) (float64, float64) { return passTuples(b, size) }},
		} {
			seconds, mebibytes := c.cost(c.usual)
			moreSeconds, moreMebibytes := c.cost(10 * c.usual)
			b.Logf("%d and %d %s: %.2f and %.2f s of CPU, %.1f and %.1f MiB", c.usual, 10*c.usual, c.what, seconds, moreSeconds, mebibytes, moreMebibytes)
			// The margins allow for a CPU clock that counts in hundredths of a second, and for a heap that grows in steps.
			if moreSeconds > 20*(seconds+0.01) || moreMebibytes > 20*(mebibytes+1) {
				b.Errorf("the cost of %s grows out of proportion", c.what)
			}
		}
	})
}

func runJar(d daemon, mebibytes int) {
	fixture.Check(d, d.submit("t", 2, jarOf(d, zip.Store, io.LimitReader(rand.NewChaCha8([32]byte{}), int64(mebibytes)<<20)), "{}"))
	d.watch()
}

func runComponents(d daemon, count int) {
	fixture.Check(d, d.submit("t", count, jarOf(d, zip.Store, strings.NewReader("")), "{}"))
	d.watch()
}

// watch asks for the statistics each second. It takes as long for each size, since a daemon's work also grows with time.
func (d daemon) watch() {
	var info storm.TopologyInfo
	tick := time.Tick(time.Second)
	for range 15 {
		<-tick
		var err error
		info, err = storm.GetTopologyInfoByName.Call(d.Context(), d.nimbus, storm.NameArgs{Name: "t"})
		fixture.Check(d, err)
	}
	if len(info.Executors) == 0 || info.Executors[0].Stats == nil {
		d.Fatal("no worker has reported")
	}
}

func callOnEach(d daemon, connections int) {
	for range connections {
		client := thrift.NewClient("tcp", nimbusAddress)
		defer client.Close()
		for range 10 {
			_, err := storm.GetClusterInfo.Call(d.Context(), client, thrift.Void{})
			fixture.Check(d, err)
		}
	}
}

// passTuples sends 2,000 tuples from one worker to another, in this process. The memory that it returns is the total allocated.
func passTuples(b *testing.B, kibibytes int) (seconds, mebibytes float64) {
	const tuples = 2000
	text := topology.String(strings.Repeat("a", kibibytes<<10))
	t := topology.New()
	t.Spout("source", func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			for range tuples {
				out.Emit(text)
			}
			return topology.ErrEnd
		})
	}).Emits("text")
	t.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		if got := len(in.Value(0).String()); got != kibibytes<<10 {
			return fmt.Errorf("a tuple has %d bytes", got)
		}
		return nil
	}).From("source", topology.All()).Parallelism(2)
	used := func() (seconds, mebibytes float64) {
		var usage syscall.Rusage
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		fixture.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(), float64(memory.TotalAlloc) / (1 << 20)
	}
	secondsBefore, mebibytesBefore := used()
	if errs := workertest.Run(b, t, workertest.Workers(2), workertest.Timeout(10*time.Minute)).Errors; len(errs) > 0 {
		b.Fatal(errs)
	}
	seconds, mebibytes = used()
	return seconds - secondsBefore, mebibytes - mebibytesBefore
}
