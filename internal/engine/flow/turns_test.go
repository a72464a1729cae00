package flow

import (
	"testing"
	"testing/synctest"
	"time"
)

// queuedTurns returns the turns of spouts that have all asked for one, under a budget for two first bursts.
func queuedTurns(t *testing.T, spouts int, processorsBusy bool) []*Turn {
	t.Helper()
	net := &Network{turns: turnQueue{budget: 2 * firstBurst, processorsBusy: func() bool { return processorsBusy }}}
	var turns []*Turn
	for i := range spouts {
		turn := net.NewTurn(NewNotifier())
		t.Cleanup(turn.Leave)
		if waits := turn.Watch(0, 0); waits != (i >= 2) {
			t.Fatalf("spout %d waits: %t", i, waits)
		}
		turns = append(turns, turn)
	}
	return turns
}

func TestTurnsComeInOrderWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := queuedTurns(t, 5, true)
		turns[0].EndBurst(2 * firstBurst)
		turns[1].Leave()
		if !turns[2].Watch(0, 0) {
			t.Fatal("a turn was given though one burst has taken the whole budget")
		}
		turns[3].Leave()
		if !turns[0].Watch(2*firstBurst, 0) {
			t.Fatal("a spout has overtaken those that were waiting")
		}
		if turns[2].Watch(0, 0) || turns[4].Watch(0, 0) {
			t.Fatal("the budget is free, but a spout still waits")
		}
	})
}

// The spouts that have the budget never give it back, as when they block in Next, or a bolt keeps their tuples.
func TestChargesLapse(t *testing.T) {
	for name, c := range map[string]struct {
		heldBack, processorsBusy bool
		want                     time.Duration
	}{
		"blocked in Next": {false, true, time.Duration(emitLapse)},
		"held back":       {true, true, time.Duration(drainTime)},
		"idle processors": {true, false, lapseInterval},
	} {
		synctest.Test(t, func(t *testing.T) {
			turns, start := queuedTurns(t, 3, c.processorsBusy), time.Now()
			if c.heldBack {
				turns[0].EndBurst(firstBurst)
				turns[1].EndBurst(firstBurst)
			}
			turns[2].notifier.Wait()
			if waited := time.Since(start); turns[2].Watch(0, 0) || waited != c.want {
				t.Errorf("%s: woken after %v, want a turn after %v", name, waited, c.want)
			}
		})
	}
}

func TestOneOfManySpoutsAsksAgainAfterItsTurnHasLapsed(t *testing.T) {
	for spouts, want := range map[int]bool{manySpouts - 1: false, manySpouts: true} {
		synctest.Test(t, func(t *testing.T) {
			turns := queuedTurns(t, spouts, true)
			if turns[0].Watch(checkStride, 0) {
				t.Fatal("a spout waits within its turn")
			}
			turns[2].notifier.Wait()
			if turns[0].Watch(2*checkStride-1, 0) || turns[0].Watch(2*checkStride, 0) != want {
				t.Errorf("among %d spouts, waiting after %d more emits should be %t, and not sooner", spouts, checkStride, want)
			}
		})
	}
}

func TestOneOfManySpoutsStaysChargedForItsOpenTrees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := queuedTurns(t, manySpouts, true)
		turns[0].EndBurst(firstBurst)
		if !turns[0].Watch(firstBurst, firstBurst) || !turns[2].Watch(0, 0) {
			t.Fatal("a turn was given while the trees of two bursts were open")
		}
		if !turns[0].Watch(firstBurst, 0) || turns[2].Watch(0, 0) {
			t.Fatal("the trees of a burst have ended, but the next spout has not got its turn")
		}
	})
}
