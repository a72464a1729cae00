package flow

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/gale/gale/internal/engine/value"
)

// The ring must agree with a map, through growth, stuck trees, and acks that come late or twice.
func TestTreesAgainstAModel(t *testing.T) {
	type modelTree struct {
		id    int64
		edges []uint64
		tick  uint32
	}
	for seed := range uint64(30) {
		random, clock, notifier := rand.New(rand.NewPCG(seed, 0)), &TimeoutClock{}, NewNotifier()
		tracker := NewAckTracker(AckTrackerOptions{Task: 3, MaxPending: 1 << 20, Clock: clock, Emitter: notifier, Acks: NewInbox(notifier)})
		tracker.serial = serialMask - 100 // it wraps
		model, route := map[RootID]*modelTree{}, &Route{number: 1}
		tracker.routes = []*Route{route}
		clock.ticks.Store(1<<15 - 10) // so do the stamps
		var roots []RootID
		for step := range int64(3000) {
			want := map[int64]Outcome{}
			tracker.ReleaseRing()
			switch op := random.IntN(100); {
			case op < 35 || len(roots) == 0:
				root := tracker.registerSlow(route, value.Int64(step), 0, step%3 == 0)
				if model[root] != nil || root.Task() != 3 {
					t.Fatalf("seed %d: bad root %x", seed, root)
				}
				model[root] = &modelTree{step, []uint64{random.Uint64(), random.Uint64()}, clock.Now()}
				tracker.finishEmit(root, model[root].edges[0]^model[root].edges[1])
				roots = append(roots, root)
			case op < 99:
				root := roots[max(len(roots)-1-random.IntN(40), 0)]
				ack := BatchEntry{Root: root, EdgeID: random.Uint64(), Stream: uint32([]AckKind{Ack, Ack, Ack, Ack, Fail, ResetTimeout}[random.IntN(6)])}
				switch m := model[root]; {
				case m == nil:
				case AckKind(ack.Stream) == ResetTimeout:
					m.tick = clock.Now()
				case AckKind(ack.Stream) == Fail:
					want[m.id] = Failed
				default:
					ack.EdgeID, m.edges = m.edges[0], m.edges[1:]
					if len(m.edges) == 0 {
						want[m.id] = Acked
					}
				}
				tracker.Apply(&Batch{Entries: []BatchEntry{ack}})
			default:
				clock.Tick()
				tracker.Expire()
				for _, m := range model {
					if clock.Now()-m.tick > TicksPerTimeout {
						want[m.id] = TimedOut
					}
				}
			}
			maps.DeleteFunc(model, func(_ RootID, m *modelTree) bool { _, ended := want[m.id]; return ended })
			got := map[int64]Outcome{}
			for _, r := range tracker.TakeResults(nil) {
				got[r.ID.Int()] = r.Outcome
			}
			if !maps.Equal(got, want) || tracker.Pending() != int64(len(model)) || len(tracker.startedAt) > len(model) {
				t.Fatalf("seed %d, step %d: got %v, want %v", seed, step, got, want)
			}
		}
	}
}

func TestOnlyAnEmptyRingIsReleased(t *testing.T) {
	notifier, route := NewNotifier(), &Route{number: 1}
	tracker := NewAckTracker(AckTrackerOptions{Task: 3, MaxPending: 1 << 20, Clock: &TimeoutClock{}, Emitter: notifier, Acks: NewInbox(notifier)})
	tracker.routes = []*Route{route}
	var stale []BatchEntry
	for round := range 3 {
		var acks []BatchEntry
		for id := range int64(1000) {
			root := tracker.registerSlow(route, value.Int64(id), 0, false)
			tracker.finishEmit(root, 1)
			acks = append(acks, BatchEntry{Root: root, EdgeID: 1})
		}
		tracker.Apply(&Batch{Entries: append(stale, acks[1:]...)})
		tracker.ReleaseRing()
		if tracker.Pending() != 1 || len(tracker.ring) != 2048 {
			t.Fatalf("round %d: %d trees are open in a ring of %d", round, tracker.Pending(), len(tracker.ring))
		}
		tracker.Apply(&Batch{Entries: acks[:1]})
		tracker.ReleaseRing()
		if results := tracker.TakeResults(nil); len(results) != 1000 || len(tracker.ring) != 1<<slotBits {
			t.Fatalf("round %d: %d results, and a ring of %d", round, len(results), len(tracker.ring))
		}
		stale = acks
	}
}
