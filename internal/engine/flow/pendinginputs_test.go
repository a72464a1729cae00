package flow

import (
	"slices"
	"strings"
	"testing"
)

// keepingBolt is a bolt that keeps its inputs. Its acks are applied to a model of the spout's trees.
type keepingBolt struct {
	*testBolt
	// edges has the XOR of each tree's edge ids, and others every ack of another kind than Ack.
	edges  map[RootID]uint64
	others []BatchEntry
}

func newKeepingBolt(t *testing.T) *keepingBolt {
	b := &keepingBolt{edges: map[RootID]uint64{}}
	b.testBolt = newTestBolt(t, 1, func(batch *Batch) {
		for _, ack := range batch.Entries {
			if AckKind(ack.Stream) == Ack {
				b.edges[ack.Root] ^= ack.EdgeID
			} else {
				b.others = append(b.others, ack)
			}
		}
		batch.Release()
	})
	b.out.eager = true
	return b
}

// receive makes a new tuple the current one. It is untracked if root is 0.
func (b *keepingBolt) receive(root RootID) Tuple {
	b.edges[root] ^= uint64(root)
	b.cursor.Load(b.inputBatch(root), Now())
	in, _ := b.cursor.Next()
	return in
}

func (b *keepingBolt) keep(root RootID) Tuple {
	defer b.cursor.Finish()
	return b.receive(root).Keep()
}

func (b *keepingBolt) isComplete(root RootID) bool { return b.edges[root] == 0 }

// rootsOf returns the trees that have got an ack of this kind, in order.
func (b *keepingBolt) rootsOf(kind AckKind) (roots []RootID) {
	for _, ack := range b.others {
		if AckKind(ack.Stream) == kind {
			roots = append(roots, ack.Root)
		}
	}
	return roots
}

func (b *keepingBolt) tick(n int) {
	for range n {
		b.clock.Tick()
	}
}

func (b *keepingBolt) hasPending() bool { return b.inputs.WatchPending(NewNotifier()) }

func TestAKeptTupleKeepsItsTreeOpenUntilItsFirstAck(t *testing.T) {
	b := newKeepingBolt(t)
	kept := b.keep(rootOf(1))
	if b.isComplete(rootOf(1)) {
		t.Fatal("the tree is complete while its tuple is kept")
	}
	b.out.SendAck(Ack, kept)
	if !b.isComplete(rootOf(1)) || len(b.reported) > 0 {
		t.Fatalf("the ack has not completed the tree, or is reported: %v", b.reported)
	}
	b.out.SendAck(Fail, kept)
	if len(b.others) > 0 || len(b.reported) != 1 || !strings.Contains(b.reported[0].Error(), "twice") {
		t.Errorf("a fail after the ack sends %v, and reports %v", b.others, b.reported)
	}
}

func TestTheWatermarkHoldWaitsOnlyForEarlierTuples(t *testing.T) {
	b := newKeepingBolt(t)
	earlier := b.keep(0)
	if !b.inputs.TryRotateHold() {
		t.Fatal("the first rotation waits")
	}
	later := b.keep(0)
	if b.inputs.TryRotateHold() {
		t.Fatal("the watermark has passed a tuple that was kept before it")
	}
	b.out.SendAck(Ack, earlier)
	if !b.inputs.TryRotateHold() {
		t.Fatal("the watermark waits for a tuple that was kept after it")
	}
	if b.inputs.TryRotateHold() {
		t.Fatal("the next watermark has passed that tuple")
	}
	b.out.SendAck(Fail, later)
	if !b.inputs.TryRotateHold() {
		t.Fatal("the watermark waits for a tuple that has failed")
	}
}

func TestARetryStaysInTheHoldOfItsTuple(t *testing.T) {
	b := newKeepingBolt(t)
	first := b.keep(rootOf(1))
	b.inputs.TryRotateHold()
	waiting := b.inputs.ReplaceForRetry(first)
	b.out.SendAck(Ack, first)
	if b.inputs.TryRotateHold() || b.isComplete(rootOf(1)) {
		t.Fatal("the ack of a tuple that was replaced has counted")
	}
	second := b.cursor.Retry(waiting).Keep()
	b.cursor.Finish()
	b.out.SendAck(Ack, waiting)
	if b.inputs.TryRotateHold() || b.isComplete(rootOf(1)) {
		t.Fatal("nothing waits for the tuple that the retry has kept")
	}
	b.out.SendAck(Ack, second)
	if !b.inputs.TryRotateHold() || !b.isComplete(rootOf(1)) {
		t.Fatal("something still waits after the last ack")
	}
}

func TestTheLastAckWakesTheWatcher(t *testing.T) {
	b, notifier := newKeepingBolt(t), NewNotifier()
	first, second := b.keep(0), b.keep(0)
	if !b.inputs.WatchPending(notifier) {
		t.Fatal("no tuple is pending")
	}
	b.out.SendAck(Ack, first)
	if len(notifier.wake) > 0 {
		t.Error("the watcher is woken while a tuple is kept")
	}
	b.out.SendAck(Ack, second)
	if len(notifier.wake) == 0 || notifier.Interrupted() || b.hasPending() {
		t.Error("the last ack must wake the watcher, not interrupt it, and leave nothing pending")
	}
}

func TestACrashFailsTheKeptTuplesAndIgnoresTheirLateAcks(t *testing.T) {
	b := newKeepingBolt(t)
	old := b.keep(rootOf(1))
	b.out.SendAck(Ack, b.keep(rootOf(2)))
	b.keep(0)
	b.keep(rootOf(3))
	b.out.FailKept(nil)
	if got := b.rootsOf(Fail); !slices.Equal(got, []RootID{rootOf(1), rootOf(3)}) || b.hasPending() {
		t.Fatalf("the crash fails %x, or leaves tuples pending", got)
	}
	b.keep(rootOf(4))
	b.out.SendAck(Ack, old)
	if b.isComplete(rootOf(1)) || !b.hasPending() || len(b.reported) > 0 {
		t.Errorf("an ack from the crashed instance has counted, or is reported: %v", b.reported)
	}
	want := InputStreamStats{Component: "spout", Stream: "default", Executed: 5, Acked: 1, Failed: 3}
	if stats := b.inputs.Stats(false); stats.Streams[0] != want || stats.Unacked != 1 || stats.Processed != 1 {
		t.Errorf("got %+v, want %+v with one tuple unacked and one processed", stats, want)
	}
}

func TestForgottenTuplesAreReleased(t *testing.T) {
	for name, c := range map[string]struct {
		root             RootID
		ticks, untracked int
	}{
		"tracked":   {rootOf(1), trackedReleaseTicks, 0},
		"untracked": {0, untrackedReleaseTicks, 1},
	} {
		b := newKeepingBolt(t)
		b.inputs.SetListUntracked(true)
		kept := b.keep(c.root)
		b.tick(c.ticks)
		b.out.SendAck(ResetTimeout, kept)
		b.tick(c.ticks)
		b.inputs.Expire()
		if !b.hasPending() {
			t.Errorf("%s: the tuple is released too early", name)
		}
		b.tick(1)
		if retries, untracked := b.inputs.Expire(); b.hasPending() || len(retries) > 0 || untracked != c.untracked {
			t.Errorf("%s: the tuple is not released, or gives %d retries and %d untracked", name, len(retries), untracked)
		}
		b.keep(0)
		b.out.SendAck(Ack, kept)
		if !b.isComplete(c.root) || !b.hasPending() {
			t.Errorf("%s: the late ack is lost, or releases another tuple", name)
		}
	}
}

func TestWhatACheckpointDoesWithAKeptTuple(t *testing.T) {
	for action, want := range map[CheckpointAction]struct{ saved, acked bool }{
		LeaveToSpout:   {},
		SaveAndAck:     {saved: true, acked: true},
		SaveWithoutAck: {saved: true},
	} {
		b, root := newKeepingBolt(t), rootOf(1)
		kept := b.keep(root)
		saved, acks := b.inputs.Checkpoint(func(Tuple) CheckpointAction { return action }, false)
		b.out.gate.SendAcks(acks)
		deferred := slices.Contains(b.rootsOf(KeptPastBarrier), root)
		if (len(saved) == 1) != want.saved || b.isComplete(root) != want.acked || deferred == want.acked {
			t.Errorf("action %d saves %v, and sends %v", action, saved, acks)
		}
		b.out.SendAck(Ack, kept)
		if !b.isComplete(root) {
			t.Errorf("action %d: the tree has not had exactly one ack", action)
		}
	}
}

func TestASavedTupleThatTimesOutIsRetried(t *testing.T) {
	b := newKeepingBolt(t)
	b.inputs.SetListUntracked(true)
	b.keep(rootOf(1))
	b.inputs.Checkpoint(func(Tuple) CheckpointAction { return SaveAndAck }, false)
	b.tick(TicksPerTimeout + 1)
	retries, _ := b.inputs.Expire()
	if len(retries) != 1 || !slices.Equal(retries[0].OriginalRoots(), []RootID{rootOf(1)}) {
		t.Fatalf("got the retries %v", retries)
	}
	// The runtime owns the tuple now, so it is never taken for forgotten.
	b.tick(untrackedReleaseTicks + 1)
	if again, _ := b.inputs.Expire(); len(again) > 0 || !b.hasPending() {
		t.Errorf("the tuple that awaits a retry has expired: %v", again)
	}
}
