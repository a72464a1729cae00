package chaos

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/integration/chaos/internal/history"
)

const (
	// A stream has recovered only when it has delivered freshNumbers new numbers, so that tuples which were already in flight do not count.
	freshNumbers = 15
	// A stream that makes no progress for longer than stallTimeout has to recover again.
	stallTimeout = 2 * time.Second

	submits = "submits"
)

// recoveryWatch measures how long the recovery takes after a round's faults are healed. Nothing else may read the streams until it ends.
type recoveryWatch struct {
	run    *run
	healed time.Duration
	stop   func()

	mu      sync.Mutex
	took    map[string]time.Duration
	streams map[string]*streamProgress
}

type streamProgress struct {
	settled int
	moved   time.Duration
	// stalled is set at the healing and at each later stall, and is cleared when the stream reaches its target in run.due.
	stalled bool
}

func (r *run) watchRecovery(healed time.Duration) *recoveryWatch {
	w := &recoveryWatch{run: r, healed: healed, took: map[string]time.Duration{submits: history.Never}, streams: map[string]*streamProgress{}}
	for name := range r.streams {
		w.streams[name] = &streamProgress{moved: healed, stalled: true}
	}
	w.raiseTargets()
	w.stop = repeat(100*time.Millisecond, w.poll)
	return w
}

// raiseTargets requires each stream to fill its gaps, and to deliver freshNumbers more.
func (w *recoveryWatch) raiseTargets() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, s := range w.run.streams {
		_, reached := s.progress()
		w.run.due[name] = reached + freshNumbers
	}
}

func (w *recoveryWatch) poll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.run.now()
	since := (now - w.healed).Round(time.Millisecond)
	if w.took[submits] == history.Never && w.run.jobs.hasSubmittedSince(w.healed) {
		w.took[submits] = since
	}
	for name, f := range w.streams {
		settled, reached := w.run.streams[name].progress()
		if settled > f.settled {
			f.settled, f.moved = settled, now
		} else if !f.stalled && now-f.moved > stallTimeout {
			f.stalled, w.run.due[name] = true, reached+freshNumbers
		}
		if f.stalled && settled >= w.run.due[name] {
			f.stalled, w.took[name] = false, since
		}
	}
}

func (w *recoveryWatch) recovered() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.took[submits] != history.Never && !slices.ContainsFunc(slices.Collect(maps.Keys(w.streams)), w.isBehind)
}

func (w *recoveryWatch) isBehind(stream string) bool {
	return w.streams[stream].settled < w.run.due[stream]
}

func (w *recoveryWatch) end() map[string]time.Duration {
	w.stop()
	for name, f := range w.streams {
		if f.stalled {
			w.took[name] = history.Never
		}
	}
	return w.took
}
