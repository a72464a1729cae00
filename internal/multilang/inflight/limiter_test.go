package inflight

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

const timeout = 30 * time.Second

// fill sends tuples until the limit is reached, and returns the child's new input: true for a heartbeat.
func fill(l *Limiter, now time.Time) (input []bool) {
	for !l.Full() {
		input = append(input, false)
		if l.RecordTuple() {
			l.RecordHeartbeat(now)
			input = append(input, true)
		}
	}
	return input
}

func TestSilentChildIsNeitherSwampedNorStarvedNorTakenForHung(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 300).Draw(t, "size")
		perTuple := time.Microsecond << rapid.IntRange(0, 24).Draw(t, "slowness")
		l, now := New(size, timeout), time.Unix(0, 0)
		var input []bool
		var done int64
		for heard := now; done < 1000; input = input[1:] {
			if l.HalfEmpty() {
				input = append(input, fill(l, now)...)
			}
			switch {
			case len(input) == 0:
				t.Fatal("the child is idle while the sender waits")
			case l.sent-done > min(size, max(minSize, int64(drainTime/perTuple))):
				t.Fatalf("the child holds %d tuples", l.sent-done)
			case now.Sub(heard) >= timeout:
				t.Fatalf("no sign of life for %v", now.Sub(heard))
			case input[0]:
				l.RecordSync(now)
				heard = now
			default:
				now, done = now.Add(perTuple), done+1
			}
		}
	})
}

func TestAcksMakeRoom(t *testing.T) {
	l := New(10, timeout)
	l.size = 10
	fill(l, time.Time{})
	l.RecordReached(4)
	if l.Full() || l.HalfEmpty() {
		t.Errorf("after 4 of 10: full %v, half empty %v", l.Full(), l.HalfEmpty())
	}
	l.RecordReached(5)
	if !l.HalfEmpty() {
		t.Error("not half empty after 5 of 10")
	}
}

func TestAmbiguousSyncCountsOnlyOnceTheChildIsSilent(t *testing.T) {
	var now time.Time
	l := New(10, timeout)
	first := l.RecordHeartbeat(now)
	l.RecordAmbiguousSync()
	if l.Answered(first) {
		t.Error("answered at once")
	}
	l.RecordSilence(now)
	if !l.Answered(first) {
		t.Error("not answered after the silence")
	}

	l.RecordHeartbeat(now)
	l.RecordAmbiguousSync()
	l.RecordSync(now)
	third := l.RecordHeartbeat(now)
	l.RecordSilence(now)
	if l.Answered(third) {
		t.Error("a surplus sync answered a later heartbeat")
	}
}

func TestOnlyAChildThatAcksLateIsAskedAfterEachLoneTuple(t *testing.T) {
	for acks, want := range map[bool]bool{true: false, false: true} {
		l, now, heartbeats := New(100, 30*time.Second), time.Unix(0, 0), 0
		for range 100 {
			now = now.Add(200 * time.Millisecond)
			number, asked := l.Next(), l.RecordTuple()
			if acks {
				l.RecordReached(number)
			}
			if asked {
				heartbeats++
				l.RecordHeartbeat(now)
				l.RecordSync(now.Add(time.Millisecond))
			}
		}
		if (heartbeats == 100) != want {
			t.Errorf("with acks %v there were %d heartbeats", acks, heartbeats)
		}
	}
}
