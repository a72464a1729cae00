package inflight

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

const timeout = 30 * time.Second

// fill sends tuples until the window is full, and returns the child's new input: true for a heartbeat.
func fill(w *Window, now time.Time) (input []bool) {
	for !w.Full() {
		input = append(input, false)
		if w.Send() {
			w.Heartbeat(now)
			input = append(input, true)
		}
	}
	return input
}

func TestSilentChildIsNeitherSwampedNorStarvedNorTakenForHung(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 300).Draw(t, "size")
		perTuple := time.Microsecond << rapid.IntRange(0, 24).Draw(t, "slowness")
		w, now := New(size, timeout), time.Unix(0, 0)
		var input []bool
		var done int64
		for heard := now; done < 1000; input = input[1:] {
			if w.HalfEmpty() {
				input = append(input, fill(w, now)...)
			}
			switch {
			case len(input) == 0:
				t.Fatal("the child is idle while the sender waits")
			case w.sent-done > min(size, max(minSize, int64(drainTime/perTuple))):
				t.Fatalf("the child holds %d tuples", w.sent-done)
			case now.Sub(heard) >= timeout:
				t.Fatalf("no sign of life for %v", now.Sub(heard))
			case input[0]:
				w.Sync(now)
				heard = now
			default:
				now, done = now.Add(perTuple), done+1
			}
		}
	})
}

func TestAcksMakeRoom(t *testing.T) {
	w := New(10, timeout)
	w.size = 10
	fill(w, time.Time{})
	w.Reach(4)
	if w.Full() || w.HalfEmpty() {
		t.Errorf("after 4 of 10: full %v, half empty %v", w.Full(), w.HalfEmpty())
	}
	w.Reach(5)
	if !w.HalfEmpty() {
		t.Error("not half empty after 5 of 10")
	}
}

func TestDoubtfulSyncCountsOnlyOnceTheChildIsQuiet(t *testing.T) {
	var now time.Time
	w := New(10, timeout)
	first := w.Heartbeat(now)
	w.DoubtfulSync()
	if w.Answered(first) {
		t.Error("answered at once")
	}
	w.Quiet(now)
	if !w.Answered(first) {
		t.Error("not answered after the silence")
	}

	w.Heartbeat(now)
	w.DoubtfulSync()
	w.Sync(now)
	third := w.Heartbeat(now)
	w.Quiet(now)
	if w.Answered(third) {
		t.Error("a surplus sync answered a later heartbeat")
	}
}

func TestOnlyAChildThatAcksLateIsAskedAfterEachLoneTuple(t *testing.T) {
	for acks, want := range map[bool]bool{true: false, false: true} {
		w, now, heartbeats := New(100, 30*time.Second), time.Unix(0, 0), 0
		for range 100 {
			now = now.Add(200 * time.Millisecond)
			number, asked := w.Next(), w.Send()
			if acks {
				w.Reach(number)
			}
			if asked {
				heartbeats++
				w.Heartbeat(now)
				w.Sync(now.Add(time.Millisecond))
			}
		}
		if (heartbeats == 100) != want {
			t.Errorf("with acks %v there were %d heartbeats", acks, heartbeats)
		}
	}
}
