package chaos

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/integration/chaos/internal/history"
)

const (
	// freshNumbers numbers must follow those that have got anywhere, so that what was under way does not count as flow.
	freshNumbers = 15
	// A stream that stands still for longer than stall has yet to recover.
	stallTimeout = 2 * time.Second

	submits = "submits"
)

// recoveryWatch times a round from its healing. Until its end, nothing else may read the streams.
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
	// stalled holds from the healing, or from a stall, until the stream has got as far as is due.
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

// raiseTargets has each stream fill its gaps, and go on.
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
