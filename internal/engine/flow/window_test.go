package flow

import (
	"testing"
	"time"
)

// settle returns the width at which a sender that never rests ends up.
func settle(p creditPolicy, width int64, perTuple, roundTrip time.Duration, tracked bool) int64 {
	for range 1000 {
		took := int64(roundTrip) + width*int64(perTuple)
		width = p.nextWidth(width, drainSample{queued: width, took: took, tupleBytes: 100, busy: true, tracked: tracked})
	}
	return width
}

func TestCreditFollowsTheDrainTime(t *testing.T) {
	for _, c := range []struct {
		name                string
		policy              creditPolicy
		perTuple, roundTrip time.Duration
		untracked           bool
		least, most         int64
	}{
		{name: "very slow", perTuple: 2 * time.Second, least: 1, most: 1},
		{name: "slow", perTuple: 20 * time.Millisecond, least: 12, most: 12},
		{name: "quick", perTuple: time.Microsecond, least: 8192, most: 8192},
		{name: "quick and untracked", perTuple: 20, untracked: true, least: 32768, most: 32768},
		{name: "quick, untracked and remote", policy: creditPolicy{remote: true}, perTuple: 20, untracked: true, least: 10485, most: 10485},
		{name: "distant", perTuple: time.Microsecond, roundTrip: 80 * time.Millisecond, least: 8192, most: 8192},
		{name: "distant, with barriers", policy: creditPolicy{barriers: true}, perTuple: time.Microsecond, roundTrip: 80 * time.Millisecond, least: 8192, most: 8192},
		{name: "with barriers", policy: creditPolicy{barriers: true}, perTuple: 100 * time.Microsecond, least: 200, most: 201},
		{name: "keyed", policy: creditPolicy{keyed: true}, perTuple: 2 * time.Second, least: 8, most: 8},
		{name: "keyed, with barriers", policy: creditPolicy{keyed: true, barriers: true}, perTuple: 200 * time.Millisecond, least: 5, most: 5},
	} {
		c.policy.limit = 32768
		if got := settle(c.policy, c.policy.initialWidth(), c.perTuple, c.roundTrip, !c.untracked); got < c.least || got > c.most {
			t.Errorf("%s: the width is %d, not %d to %d", c.name, got, c.least, c.most)
		}
	}
}

func TestOneSlowDrainNarrowsTheWindow(t *testing.T) {
	p := creditPolicy{limit: 32768}
	if got := p.nextWidth(8192, drainSample{queued: 8000, took: int64(8 * time.Second), busy: true}); got != 250 {
		t.Errorf("the width is %d", got)
	}
}

func TestAnUnusedWindowDoesNotGrow(t *testing.T) {
	p, width := creditPolicy{limit: 32768}, int64(3)
	for range 1000 {
		width = p.nextWidth(width, drainSample{queued: 1, took: 1000})
	}
	if width != 3 {
		t.Errorf("the width is %d", width)
	}
}
