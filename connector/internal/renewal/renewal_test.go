package renewal

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// issuer numbers its credentials, which are valid for 100 s.
type issuer struct {
	*Cache[int]
	t               *testing.T
	asked, warnings int
	issued          int
	down            bool
}

// withIssuer runs a test on a clock of its own, where a sleep takes no time.
func withIssuer(t *testing.T, test func(*testing.T, *issuer)) {
	synctest.Test(t, func(t *testing.T) {
		i := &issuer{t: t}
		i.Cache = New(func(ctx context.Context) (int, time.Time, error) {
			i.asked++
			if i.down || ctx.Err() != nil {
				return 0, time.Time{}, errors.New("down")
			}
			i.issued++
			return i.issued, time.Now().Add(100 * time.Second), nil
		}, func(error) { i.warnings++ })
		test(t, i)
	})
}

// wantAfter waits, and then checks the credential's number. A want of 0 expects an error.
func (i *issuer) wantAfter(wait time.Duration, want int) {
	i.t.Helper()
	time.Sleep(wait)
	got, err := i.Get(i.t.Context())
	if got != want || (err != nil) != (want == 0) {
		i.t.Errorf("got %d and %v, want %d", got, err, want)
	}
}

func TestCallersShareACredentialForHalfOfItsLife(t *testing.T) {
	withIssuer(t, func(_ *testing.T, i *issuer) {
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { i.wantAfter(0, 1) })
		}
		callers.Wait()
		i.wantAfter(49*time.Second, 1)
		i.wantAfter(time.Second, 2)
	})
}

func TestTheOldCredentialServesWhileTheIssuerIsDown(t *testing.T) {
	withIssuer(t, func(t *testing.T, i *issuer) {
		i.wantAfter(0, 1)
		i.down = true
		i.wantAfter(89*time.Second, 1)
		i.wantAfter(time.Second, 0)
		for range 6000 {
			i.wantAfter(100*time.Millisecond, 0)
		}
		if i.warnings != 1 || i.asked > 30 {
			t.Errorf("there were %d warnings, and %d requests in ten minutes", i.warnings, i.asked)
		}
		i.down = false
		i.wantAfter(fetchBackoff.Max, 2)
	})
}

func TestARefusedCredentialIsReplacedSoonAndOnce(t *testing.T) {
	withIssuer(t, func(_ *testing.T, i *issuer) {
		i.wantAfter(0, 1)
		i.Refused()
		i.wantAfter(time.Second, 1)
		i.wantAfter(minAge, 2)
		i.wantAfter(2*minAge, 2)
	})
}

func TestACallerThatGivesUpDelaysNoOther(t *testing.T) {
	withIssuer(t, func(t *testing.T, i *issuer) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for i.asked == 0 {
			if _, err := i.Get(ctx); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
		}
		i.wantAfter(0, 1)
	})
}
