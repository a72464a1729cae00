package chaos

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/integration/internal/fixture"
)

// A gauge is a measured resource. A change of up to noise does not count as growth.
type gauge struct {
	unit  string
	noise float64
}

var (
	memory      = gauge{"MiB of memory", 3}
	descriptors = gauge{"descriptors", 4}
	goroutines  = gauge{"goroutines", 6}
	diskSpace   = gauge{"MiB on disk", 0.25}
	diskEntries = gauge{"files and folders", 20}
	nodes       = gauge{"nodes", 10}
)

// A seriesKey identifies the samples of one gauge, for one process or disk.
type seriesKey struct {
	name string
	gauge
}

const soakSamples = 40

func TestSoak(t *testing.T) {
	fixture.Slow(t, "soak")
	length, err := time.ParseDuration(cmp.Or(os.Getenv("GALE_SOAK"), "1h"))
	if err != nil || length < time.Minute || length > 8*time.Hour {
		t.Fatal("GALE_SOAK is no duration from 1m to 8h")
	}
	tools := provisionTools(t)
	fixture.Sandbox(t, func() {
		r, series := startRun(t, tools, 10*time.Millisecond), map[seriesKey][]float64{}
		for i := 0; i < soakSamples && r.runRound(roundPlan{duration: length / soakSamples}); i++ {
			r.sample(func(name string, g gauge, value float64) {
				series[seriesKey{name, g}] = append(series[seriesKey{name, g}], value)
			})
		}
		for _, s := range slices.SortedFunc(maps.Keys(series), func(a, b seriesKey) int { return cmp.Compare(a.unit+a.name, b.unit+b.name) }) {
			r.logf("%s, %s: %.4g", s.name, s.unit, series[s])
			if len(series[s]) < soakSamples {
				t.Errorf("%s was there for only %d of %d samples", s.name, len(series[s]), soakSamples)
				continue
			}
			early, late := history.Medians(series[s])
			t.Logf("%s: from %.4g to %.4g %s", s.name, early, late, s.unit)
			if history.Grows(series[s], s.noise) {
				t.Errorf("%s grows: %.4g %s", s.name, series[s], s.unit)
			}
		}
		r.mustPass(recoveryBound)
	})
}

// sample measures the cluster in a steady state. A worker that restarts begins a new series.
func (r *run) sample(note func(name string, g gauge, value float64)) {
	process := func(name string, pid int) {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		fixture.Check(r.t, err)
		// The rest of what is resident is files that the process has mapped.
		note(name, memory, r.numberAfter("RssAnon:", string(status))/1024)
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		fixture.Check(r.t, err)
		note(name, descriptors, float64(len(open)))
	}
	directory := func(name, dir string) {
		var size, entries float64
		// An entry may vanish meanwhile, so none is an error.
		_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
					size += float64(info.Size())
				}
				entries++
			}
			return nil
		})
		note(name, diskSpace, size/(1<<20))
		note(name, diskEntries, entries)
	}
	for _, d := range r.galeDaemons() {
		process(d.name, d.pid)
		note(d.name, goroutines, r.numberAfter("\ngo_goroutines ", r.metricsOf(d)))
		directory(d.name, d.disk.path("local"))
	}
	for _, p := range r.processes() {
		if p.IsWorker && r.isStream(p.Topology) {
			process(fmt.Sprintf("%s on %s, process %d", p.Topology, p.Slot, p.Pid), p.Pid)
		}
	}
	directory("checkpoints", string(r.checkpoints))
	note("zookeeper", nodes, r.numberAfter("", r.zooKeepers[0].zooKeeperStatus("Node count")))
}

func (r *run) numberAfter(label, text string) float64 {
	_, rest, _ := strings.Cut(text, label)
	words := strings.Fields(rest)
	if len(words) == 0 {
		r.t.Fatalf("no number follows %q in %.300q", label, text)
	}
	value, err := strconv.ParseFloat(words[0], 64)
	fixture.Check(r.t, err)
	return value
}

func (r *run) metricsOf(d *daemon) string {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get(fmt.Sprintf("http://%s:%d/metrics", d.address, metricsPort))
	fixture.Check(r.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	fixture.Check(r.t, err)
	return string(text)
}
