package flow

import (
	"testing"
	"time"

	"github.com/gale/gale/internal/value"
)

// pass lets narrowWindow tuples of this size come back at a rate for each second.
func pass(w *window, rate, size int64) {
	w.passed.Store(narrowWindow)
	w.fit(Cost{Tuples: 100, Bytes: 100 * size}, w.fittedAt.Load()+narrowWindow*int64(time.Second)/rate)
}

func TestWindowWidthFollowsTheRate(t *testing.T) {
	for _, c := range []struct {
		name             string
		inbox, senders   int
		remote           bool
		rate, size, want int64
	}{
		{"slow", 32768, 1, false, 1000, 100, 8192},
		{"middling", 32768, 1, false, 2_000_000, 100, 20_000},
		{"quick", 32768, 1, false, 50_000_000, 100, 32768},
		{"quick, with a second sender", 32768, 2, false, 50_000_000, 100, 16384},
		{"quick, with a small inbox", 100, 1, false, 50_000_000, 100, 100},
		{"quick, with a huge inbox", 1 << 20, 1, false, 50_000_000, 100, 32768},
		{"remote and small", 32768, 1, true, 50_000_000, 24, 32768},
		{"remote and large", 32768, 1, true, 50_000_000, 1000, 8192},
	} {
		w := newWindow(nil, c.inbox, c.senders, c.remote)
		if got := w.width.Load(); got != min(c.want, 8192) {
			t.Errorf("%s: begins at %d", c.name, got)
		}
		if pass(w, c.rate, c.size); w.width.Load() > 8192+MaxBatch {
			t.Errorf("%s: one burst widens it to %d", c.name, w.width.Load())
		}
		for range 50 {
			pass(w, c.rate, c.size)
		}
		if w.width.Load() != c.want {
			t.Errorf("%s: the width is %d, not %d", c.name, w.width.Load(), c.want)
		}
	}
}

func TestWindowNarrowsWithoutBlockingASpout(t *testing.T) {
	w := newWindow(nil, 32768, 1, false)
	w.width.Store(32768)
	w.borrow(Cost{Tuples: 32768})
	for range 3 {
		w.borrow(Cost{Tuples: -narrowWindow})
		if pass(w, 1000, 100); w.overdrawnTwice() || w.hasRoom() {
			t.Errorf("%d tuples are in a width of %d", w.tuples.Load(), w.width.Load())
		}
	}
	if got := w.width.Load(); got != narrowWindow {
		t.Errorf("the width ends at %d", got)
	}
}

func TestReturnsFitTheWindow(t *testing.T) {
	w := newWindow(nil, 32768, 1, false)
	w.width.Store(32768)
	w.fittedAt.Store(Now() - int64(time.Hour))
	for range narrowWindow / MaxBatch {
		if w.width.Load() != 32768 {
			t.Fatalf("it was fitted to %d tuples", w.passed.Load())
		}
		w.borrow(Cost{Tuples: MaxBatch})
		w.Return(Cost{Tuples: MaxBatch})
	}
	if got := w.width.Load(); got != narrowWindow {
		t.Errorf("the width is %d after a slow hour", got)
	}
}

func TestTrackedTuplesKeepTheWindowNarrow(t *testing.T) {
	for _, c := range []struct {
		root Root
		want int64
	}{{0, 32768}, {1, 8192}} {
		l := &lane{window: newWindow(nil, 32768, 1, false)}
		l.begin(0, 1, 1)
		new(Outbox).put(l, Entry{Root: c.root}, 0, []value.Value{value.Int64(1)}, 0)
		for range 50 {
			pass(l.window, 50_000_000, 100)
		}
		if got := l.window.width.Load(); got != c.want {
			t.Errorf("root %d: the width is %d, not %d", c.root, got, c.want)
		}
	}
}

func TestTheLaterOfTwoFitsAtOnceChangesNothing(t *testing.T) {
	w := newWindow(nil, 32768, 1, false)
	w.width.Store(32768)
	w.passed.Store(3)
	if w.fit(Cost{Tuples: 1}, int64(time.Second)); w.width.Load() != 32768 || w.passed.Load() != 3 {
		t.Errorf("the width is %d, and %d have passed", w.width.Load(), w.passed.Load())
	}
}
