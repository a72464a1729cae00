package worker

import (
	"context"
	"fmt"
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
		"topology.workers: want a whole number", `two fields named "a"`, `bolt "windows": `, "needs an Emit", `groups by field "b"`,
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
