package update

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/client/clienttest"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// poll is one answer of Nimbus. The last one of a script is repeated.
type poll struct {
	status gale.UpdateStatus
	err    error
}

func rolling(replaced int32) poll {
	return poll{status: gale.UpdateStatus{Phase: gale.UpdateRolling, Replaced: replaced, Workers: 2}}
}

func scriptedNimbus(script []poll) clienttest.Nimbus {
	nimbus := clienttest.Nimbus{}
	clienttest.Handle(nimbus, gale.GetUpdate, func(storm.NameArgs) (gale.UpdateStatus, error) {
		next := script[0]
		if len(script) > 1 {
			script = script[1:]
		}
		return next.status, next.err
	})
	return nimbus
}

func TestFollowEndsWithTheUpdateOrWithNimbus(t *testing.T) {
	const interruptAfter = time.Hour
	away := poll{err: errors.New("no leader")}
	done := poll{status: gale.UpdateStatus{Phase: gale.UpdateDone}}
	halted := poll{status: gale.UpdateStatus{Phase: gale.UpdateHalted, Reason: "a worker has crashed"}}
	for name, c := range map[string]struct {
		script []poll
		// want is the final phase, or the start of the error.
		want string
		took time.Duration
	}{
		"done":                 {[]poll{rolling(0), done}, "done", pollInterval},
		"paused":               {[]poll{{status: gale.UpdateStatus{Phase: gale.UpdatePaused}}}, "paused", 0},
		"halted":               {[]poll{halted}, "the update is halted, since a worker has crashed", 0},
		"no Nimbus at first":   {[]poll{away, done}, "no leader", 0},
		"a failover":           {[]poll{rolling(0), away, away, done}, "done", 3 * pollInterval},
		"Nimbus stays away":    {[]poll{rolling(0), away}, "no leader", failoverTimeout + pollInterval},
		"the topology is gone": {[]poll{rolling(0), {err: &storm.NotAliveException{Msg: "t is not alive"}}}, "t is not alive", pollInterval},
		"interrupted":          {[]poll{rolling(0)}, "the update goes on; follow it with gale update t", interruptAfter},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), interruptAfter)
			defer cancel()
			start := time.Now()
			status, err := Follow(ctx, scriptedNimbus(c.script), "t", io.Discard)
			got := string(status.Phase)
			if err != nil {
				got = err.Error()
			}
			if !strings.HasPrefix(got, c.want) || time.Since(start) != c.took {
				t.Errorf("%s: got %q after %v, want %q after %v", name, got, time.Since(start), c.want, c.took)
			}
		})
	}
}

func TestFollowPrintsEachStepOnce(t *testing.T) {
	for _, native := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			nimbus := scriptedNimbus([]poll{rolling(0), rolling(0), rolling(1), rolling(1), {status: gale.UpdateStatus{Phase: gale.UpdateDone}}})
			if native {
				clienttest.Answer(nimbus, gale.GetRuntime, gale.RuntimeInfo{Runtime: "native+storm@2.8.3"})
			}
			var progress strings.Builder
			if _, err := Follow(t.Context(), nimbus, "t", &progress); err != nil {
				t.Fatal(err)
			}
			wait, steps, _ := strings.Cut(progress.String(), "\n")
			if steps != "Replaced 0 of 2 workers\nReplaced 1 of 2 workers\n" || strings.Contains(wait, "stock") == native {
				t.Errorf("native is %v, and it printed:\n%s", native, &progress)
			}
		})
	}
}
