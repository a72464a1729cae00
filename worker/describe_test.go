package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
)

// endlessSpout says when it has been asked for a tuple, and when it is closed.
type endlessSpout struct {
	asked  func()
	closed *bool
}

func (s endlessSpout) Next(ctx context.Context, _ *topology.SpoutCollector) error {
	s.asked()
	<-ctx.Done()
	return nil
}

func (s endlessSpout) Close() error {
	*s.closed = true
	return nil
}

type wrongFlushBolt struct{ topology.BoltFunc }

func (wrongFlushBolt) Flush() {}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	top, closed := topology.New(), false
	top.Spout("in", func() topology.Spout { return endlessSpout{cancel, &closed} })
	if err := Run(ctx, top); err != nil || !closed {
		t.Errorf("Run returns %v; the spout is closed: %t", err, closed)
	}
}

func TestAllErrorsOfATopologyComeTogether(t *testing.T) {
	top := topology.New().Set("topology.workers", "many")
	top.Spout("in", func() topology.Spout { return endlessSpout{} }).Emits("a", "a")
	top.Bolt("windows", topology.Windowed(topology.EventTime.Tumbling(0), topology.Aggregate[int]{})).From("in", topology.Fields("b"))
	top.Bolt("last", topology.Windowed(topology.ProcessingTime.Session(time.Second).AllowedLateness(time.Second), topology.Aggregate[int]{})).
		From("nowhere", topology.Shuffle()).From("in", topology.Custom(nil))
	got := fmt.Sprint(Run(t.Context(), top))
	for _, want := range []string{
		"topology.workers: want a whole number", `two fields named "a"`, `bolt "windows": the aggregate needs an Emit`, `groups by field "b"`,
		"no watermarks reach it", "lateness needs event time", `"nowhere", but there is no such component`, "custom grouping",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestASubmitChecksMethodsButNeedsNoConstructorToWork(t *testing.T) {
	top, path := topology.New(), filepath.Join(t.TempDir(), "description")
	top.Spout("in", func() topology.Spout { return endlessSpout{} }).Emits("a")
	top.Bolt("picky", func() topology.Bolt { panic("the database is not on this host") }).From("in", topology.Shuffle())
	if err := describe((*blueprint.Blueprint)(top), path); err != nil {
		t.Fatal(err)
	}
	top.Bolt("flush", func() topology.Bolt { return wrongFlushBolt{} }).From("in", topology.Shuffle())
	top.Bolt("nil", nil).From("in", topology.Shuffle())
	got := fmt.Sprint(describe((*blueprint.Blueprint)(top), path))
	if !strings.Contains(got, `bolt "flush": worker.wrongFlushBolt looks like a topology.Flusher`) || !strings.Contains(got, `bolt "nil": `) {
		t.Error(got)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the description is left, so the submit would go on")
	}
}

type pointerOpenBolt struct{ topology.BoltFunc }

func (*pointerOpenBolt) Open(*topology.Task) error { return nil }

type lifecycleBolt struct {
	topology.BoltFunc
	open, close func() error
}

func (b lifecycleBolt) Open(*topology.Task) error { return b.open() }
func (b lifecycleBolt) Close() error              { return b.close() }

func TestRunReturnsWhatKeptATaskFromWorking(t *testing.T) {
	// Each bolt's Open fails so many times, and its second call ends the run.
	bolt := func(cancel func(), failures int, closeErr error) func() topology.Bolt {
		calls := 0
		open := func() error {
			calls++
			if calls == 2 {
				cancel()
			}
			if calls <= failures {
				return errors.New("no database")
			}
			return nil
		}
		return func() topology.Bolt { return lifecycleBolt{open: open, close: func() error { return closeErr }} }
	}
	for want, newBolt := range map[string]func(cancel func()) func() topology.Bolt{
		"is nil":                    func(func()) func() topology.Bolt { return nil },
		"like a topology.Flusher":   func(func()) func() topology.Bolt { return func() topology.Bolt { return wrongFlushBolt{} } },
		"return a pointer":          func(func()) func() topology.Bolt { return func() topology.Bolt { return pointerOpenBolt{} } },
		"cannot start: no database": func(cancel func()) func() topology.Bolt { return bolt(cancel, math.MaxInt, nil) },
		"in Close: disk full":       func(cancel func()) func() topology.Bolt { return bolt(cancel, 1, errors.New("disk full")) },
		"<nil>":                     func(cancel func()) func() topology.Bolt { return bolt(cancel, 1, nil) },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		top := topology.New().Set("gale.checkpoint.enabled", false)
		top.Spout("in", func() topology.Spout { return endlessSpout{func() {}, new(false)} }).Emits("a")
		top.Bolt("b", newBolt(cancel)).From("in", topology.Shuffle())
		if got := fmt.Sprint(Run(ctx, top)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
		cancel()
	}
}
