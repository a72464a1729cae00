package backoff

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

var policy = Exponential{Min: time.Second, Max: 5 * time.Second}

func TestDelayDoublesUpToTheMaximum(t *testing.T) {
	for retry, seconds := range map[int]int{-1: 1, 0: 1, 1: 2, 2: 4, 3: 5, math.MaxInt: 5} {
		if got := policy.Ceiling(retry); got != time.Duration(seconds)*time.Second || policy.AtMax(retry) != (seconds == 5) {
			t.Errorf("retry %d waits %v, want %d s", retry, got, seconds)
		}
	}
}

func TestJitterOnlyShortensAndVaries(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 100 {
		delay := policy.Delay(9)
		if delay < 4*time.Second || delay > 5*time.Second {
			t.Fatalf("the delay is %v", delay)
		}
		seen[delay] = true
	}
	if len(seen) == 1 {
		t.Error("all delays are equal")
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		if first, last := policy.Wait(ctx, 0), policy.Wait(ctx, 9); !first || last {
			t.Errorf("the short wait returns %t, and the long one %t", first, last)
		}
	})
}
