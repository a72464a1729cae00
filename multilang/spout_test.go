package multilang_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

type shellSpout interface {
	topology.Spout
	topology.Opener
	topology.Closer
	topology.Acker
	topology.Failer
	topology.Activator
}

// finite ends a shell spout, which the protocol cannot do, once it has been asked for each of its ids.
type finite struct {
	shellSpout
	left int
	// pause, if set, is how long the spout is deactivated before its first tuple.
	pause time.Duration
}

func newFinite(ids ...string) *finite {
	return &finite{shellSpout: multilang.Spout(os.Args[0], append([]string{childFlag, "spout"}, ids...)...)().(shellSpout), left: len(ids)}
}

func (f *finite) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if f.pause > 0 {
		err := f.Deactivate(out)
		time.Sleep(f.pause)
		f.pause = 0
		return errors.Join(err, f.Activate(out))
	}
	if f.left == 0 {
		return topology.ErrEnd
	}
	f.left--
	return f.shellSpout.Next(ctx, out)
}

func heard(command, id string) topology.Value {
	return topology.String(`{"command":"` + command + `","id":` + id + `}`)
}

func TestSpoutGetsItsIDsBackUnchanged(t *testing.T) {
	t.Parallel()
	ids := []string{"9007199254740993", "9223372036854775808", "1000000000000000000000000000000", "1.0", "NaN", `"1"`, `{"a": [1]}`}
	want := []topology.Value{heard("activate", `""`)}
	for _, id := range ids {
		want = append(want, heard("ack", id))
	}
	want = append(want, heard("fail", "true"))

	top := topology.New().Set("topology.max.spout.pending", 1)
	top.Spout("shell", func() topology.Spout { return newFinite(slices.Concat([]string{"null"}, ids, []string{"true"})...) }).
		Emits("id").Stream("heard", "command")
	top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		if in.Value(0).Kind() == topology.KindBool {
			return errors.New("refused")
		}
		return nil
	}).From("shell", topology.Shuffle())
	r := workertest.Run(t, top)
	// The deactivation at the stop may come too late to be recorded.
	got := r.EmittedOn("shell", "heard")
	checkEmitted(t, got[:min(len(got), len(want))], want)
	checkOutcome(t, r, int64(len(ids)), 1, "refused")
}

func TestThrottledSpoutIsNotDeclaredDead(t *testing.T) {
	t.Parallel()
	const threeTimeouts = 3 * time.Second
	top := topology.New().Set("topology.max.spout.pending", 1).Set("topology.subprocess.timeout.secs", 1)
	top.Spout("shell", func() topology.Spout {
		spout := newFinite("1", "2")
		spout.pause = threeTimeouts
		return spout
	}).Emits("id").Stream("heard", "command")
	stall := sync.OnceFunc(func() { time.Sleep(threeTimeouts) })
	top.BoltFunc("sink", func(topology.Tuple, *topology.Collector) error {
		stall()
		return nil
	}).From("shell", topology.Shuffle())
	checkOutcome(t, workertest.Run(t, top), 2, 0)
}

func TestHungSpoutIsReplaced(t *testing.T) {
	t.Parallel()
	lives := []string{"hang", "1"}
	top := topology.New().Set("topology.subprocess.timeout.secs", 1)
	top.Spout("shell", func() topology.Spout {
		defer func() { lives = lives[1:] }()
		return newFinite(lives[0])
	}).Emits("id").Stream("heard", "command")
	checkOutcome(t, workertest.Run(t, top, workertest.AllowCrashes()), 1, 0, "no answer for 1s")
}

func TestSpoutsRunWhetherOrNotTheyKnowActivate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// lives has the manner of the child for each start of the task.
		lives     []string
		activated bool
		errors    []string
	}{
		"silent library":   {lives: []string{"ignores"}},
		"exiting library":  {lives: []string{"exits"}},
		"very slow answer": {lives: []string{"late"}, activated: true},
		"failing handler":  {lives: []string{"fails", "works"}, activated: true, errors: []string{"the handler has failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := topology.New().Set("topology.subprocess.timeout.secs", 1)
			top.Spout("shell", func() topology.Spout {
				defer func() { c.lives = c.lives[1:] }()
				return &finite{shellSpout: multilang.Spout(os.Args[0], childFlag, "activated", c.lives[0])().(shellSpout), left: 2}
			}).Emits("activated")
			r := workertest.Run(t, top, workertest.AllowCrashes())
			checkEmitted(t, r.Emitted("shell"), []topology.Value{topology.Bool(c.activated), topology.Bool(c.activated)})
			checkOutcome(t, r, 2, 0, c.errors...)
		})
	}
}
