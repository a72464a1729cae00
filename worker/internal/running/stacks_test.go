package running_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
	"github.com/gale/gale/worker/internal/running"
)

// blockedBolt waits in Execute until it is released.
type blockedBolt struct{ release chan struct{} }

func (b *blockedBolt) Execute(topology.Tuple, *topology.Collector) error {
	<-b.release
	return nil
}

func TestStacksShowWhatEachTaskDoes(t *testing.T) {
	release := make(chan struct{})
	top := topology.New()
	top.Spout("source", func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			out.Emit(topology.Int(1))
			return nil
		})
	}).Emits("n").Stream("unused", "n")
	relay := func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(0))
		return nil
	}
	top.BoltFunc("backpressured", relay).From("source", topology.Shuffle()).Emits("n")
	top.Bolt("blocked", func() topology.Bolt { return &blockedBolt{release} }).From("backpressured", topology.Shuffle())
	top.BoltFunc("idle", relay).FromStream("source", "unused", topology.Shuffle()).Emits("n")
	cluster, err := local.Start((*blueprint.Blueprint)(top), local.Options{Name: "test", Workers: 1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		close(release)
		if err := cluster.Stop(time.Minute); err != nil {
			t.Error(err)
		}
	}()

	wanted := map[string]func(running.TaskStack) bool{
		"idle":          func(s running.TaskStack) bool { return s.Parked && !s.Backpressured },
		"backpressured": func(s running.TaskStack) bool { return s.Backpressured && !s.Parked },
		// The text ends with the frames of the instance, and leaves out the outer ones that all tasks share.
		"blocked": func(s running.TaskStack) bool {
			return s.Waiting && !s.Parked && !s.Backpressured &&
				strings.HasSuffix(s.LastCall, "called by running_test.(*blockedBolt).Execute") &&
				strings.Contains(s.Text, "stacks_test.go") && !strings.Contains(s.Text, "running/worker.go")
		},
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for _, task := range cluster.Workers[0].Stats().Tasks {
		matches := wanted[task.Component]
		delete(wanted, task.Component)
		if matches != nil && !running.Poll(ctx, func() bool { return matches(running.ReadTaskStack(int(task.Task))) }) {
			t.Errorf("the stack of %q reads as %+v", task.Component, running.ReadTaskStack(int(task.Task)))
		}
	}
	if len(wanted) > 0 {
		t.Errorf("%d tasks are missing", len(wanted))
	}
}
