package control

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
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

// A profiler answers Storm's requests for dumps and recordings.
type profiler struct {
	subject profiled
	dir     string
	log     *slog.Logger

	// working is held while a request is carried out, and guards recording and until. A heap dump may take minutes.
	working   sync.Mutex
	recording bool
	until     time.Time

	mu sync.Mutex
	// done has an entry for each current request, which is true once it has been carried out. It is replaced and never
	// changed, under both locks.
	done map[workerlink.Profile]bool
}

func newProfiler(subject profiled, dir string, log *slog.Logger) *profiler {
	return &profiler{subject: subject, dir: dir, log: log}
}

func (p *profiler) request(requests []workerlink.Profile) {
	p.working.Lock()
	defer p.working.Unlock()
	next := map[workerlink.Profile]bool{}
	for _, r := range requests {
		done, seen := p.done[r]
		if !seen {
			done = p.begin(r)
		}
		next[r] = done
	}
	p.setDone(next)
}

func (p *profiler) setDone(done map[workerlink.Profile]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = done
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
		if p.recording {
			until = p.until
		}
		p.stop()
		p.record(until)
	case storm.DumpHeap:
		p.save("heap", p.subject.dumpHeap)
	case storm.DumpStacks:
		p.save("jstack", p.subject.dumpStacks)
	}
	return true
}

func (p *profiler) record(until time.Time) bool {
	p.until = time.Now().Add(min(time.Until(until), maxRecording))
	if p.recording {
		return true
	}
	if err := p.subject.startRecording(); err != nil {
		p.log.Warn("cannot start a profile", "error", err)
		return false
	}
	p.recording = true
	return true
}

func (p *profiler) stop() {
	if p.recording {
		p.recording = false
		p.save("recording", p.subject.stopRecording)
	}
}

func (p *profiler) save(kind string, write func(path string) error) {
	path := filepath.Join(p.dir, fmt.Sprintf("%s-%d-%s", kind, os.Getpid(), time.Now().Format("20060102-150405.000")))
	if err := write(path); err != nil {
		p.log.Warn("cannot save a profile", "error", err)
		return
	}
	p.log.Info("saved a profile", "file", path+".*")
}

func (p *profiler) expire() {
	p.working.Lock()
	defer p.working.Unlock()
	if time.Now().After(p.until) {
		p.stop()
	}
	next := map[workerlink.Profile]bool{}
	for r, done := range p.done {
		next[r] = done || !p.recording
	}
	p.setDone(next)
}

func (p *profiler) finished() []workerlink.Profile {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(p.done)), func(r workerlink.Profile) bool { return !p.done[r] })
}

func (p *profiler) close() {
	p.working.Lock()
	defer p.working.Unlock()
	p.stop()
}
