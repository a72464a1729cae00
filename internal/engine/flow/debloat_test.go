package flow

import (
	"testing"
	"time"
)

// steadyLimit returns the limit that a sender ends up with if it always uses all of its credit.
func steadyLimit(p creditPolicy, limit int64, perTuple, roundTrip time.Duration, tracked bool) int64 {
	for range 1000 {
		took := int64(roundTrip) + limit*int64(perTuple)
		limit = p.nextLimit(limit, drainSample{queued: limit, took: took, tupleBytes: 100, busy: true, tracked: tracked})
	}
	return limit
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
		c.policy.ceiling = 32768
		if got := steadyLimit(c.policy, c.policy.initialLimit(), c.perTuple, c.roundTrip, !c.untracked); got < c.least || got > c.most {
			t.Errorf("%s: the limit is %d, not %d to %d", c.name, got, c.least, c.most)
		}
	}
}

func TestOneSlowDrainLowersTheLimit(t *testing.T) {
	p := creditPolicy{ceiling: 32768}
	if got := p.nextLimit(8192, drainSample{queued: 8000, took: int64(8 * time.Second), busy: true}); got != 250 {
		t.Errorf("the limit is %d", got)
	}
}

func TestUnusedCreditDoesNotGrow(t *testing.T) {
	p, limit := creditPolicy{ceiling: 32768}, int64(3)
	for range 1000 {
		limit = p.nextLimit(limit, drainSample{queued: 1, took: 1000})
	}
	if limit != 3 {
		t.Errorf("the limit is %d", limit)
	}
}

func TestADoublingLimitStopsAtTheDrainTime(t *testing.T) {
	p, limit := creditPolicy{ceiling: 512, doubles: true}, int64(1)
	for _, want := range []int64{2, 4, 8, 16, 25, 25} {
		limit = p.nextLimit(limit, drainSample{queued: limit, took: limit * int64(10*time.Millisecond), busy: true, tracked: true})
		if limit != want {
			t.Fatalf("the limit is %d, want %d", limit, want)
		}
	}
}
