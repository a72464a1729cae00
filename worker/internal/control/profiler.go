package control

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	maxRecording = time.Hour
	// briefRecording answers a request to dump when nothing is being recorded.
	briefRecording = 10 * time.Second
)

// A profiler answers Storm's requests with Go's profiles.
type profiler struct {
	dir string
	log *slog.Logger

	mu sync.Mutex
	// done has an entry for each current request, which is true once it has been carried out.
	done map[workerlink.Profile]bool
	// recording is nil unless the CPU is being profiled.
	recording *bytes.Buffer
	until     time.Time
}

func (p *profiler) request(requests []workerlink.Profile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.done
	p.done = map[workerlink.Profile]bool{}
	for _, r := range requests {
		done, seen := known[r]
		if !seen {
			done = p.begin(r)
		}
		p.done[r] = done
	}
}

func (p *profiler) begin(r workerlink.Profile) (done bool) {
	now, stamp := time.Now(), time.UnixMilli(r.TimeStamp)
	switch r.Action {
	case storm.StopProfile:
		// Storm's UI starts a recording by asking for its stop.
		if stamp.After(now) {
			return !p.record(stamp)
		}
		p.stop()
	case storm.StartProfile:
		p.record(now.Add(maxRecording))
	case storm.DumpProfile:
		until := now.Add(briefRecording)
		if p.recording != nil {
			until = p.until
		}
		p.stop()
		p.record(until)
	case storm.DumpHeap:
		runtime.GC() // the profile is as of the last collection
		p.dump("heap", 0, "heap-%d-%s.pprof")
	case storm.DumpStacks:
		p.dump("goroutine", 2, "jstack-%d-%s.txt")
	}
	return true
}

func (p *profiler) record(until time.Time) bool {
	p.until = time.Now().Add(min(time.Until(until), maxRecording))
	if p.recording != nil {
		return true
	}
	recording := new(bytes.Buffer)
	if err := pprof.StartCPUProfile(recording); err != nil {
		p.log.Warn("cannot start a profile", "error", err)
		return false
	}
	p.recording = recording
	return true
}

func (p *profiler) stop() {
	if p.recording != nil {
		pprof.StopCPUProfile()
		p.save("recording-%d-%s.pprof", p.recording.Bytes())
		p.recording = nil
	}
}

func (p *profiler) dump(profile string, form int, pattern string) {
	var content bytes.Buffer
	_ = pprof.Lookup(profile).WriteTo(&content, form) // a buffer does not fail
	p.save(pattern, content.Bytes())
}

// save writes a profile's file, which gets its name only once it is complete.
func (p *profiler) save(pattern string, content []byte) {
	file := filepath.Join(p.dir, fmt.Sprintf(pattern, os.Getpid(), time.Now().Format("20060102-150405.000")))
	err := os.WriteFile(file+".part", content, 0o640)
	if err == nil {
		err = os.Rename(file+".part", file)
	}
	if err != nil {
		p.log.Warn("cannot save a profile", "error", err)
		return
	}
	p.log.Info("saved a profile", "file", file)
}

func (p *profiler) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().After(p.until) {
		p.stop()
	}
	for r := range p.done {
		p.done[r] = p.done[r] || p.recording == nil
	}
}

func (p *profiler) finished() []workerlink.Profile {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(p.done)), func(r workerlink.Profile) bool { return !p.done[r] })
}

func (p *profiler) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
}
