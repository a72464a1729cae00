// Package workertest runs topologies and single bolts in Go tests, on the same runtime as a cluster and with no
// daemon.
//
// [Run] runs a whole topology until its input has ended, and [RunBolt] feeds given tuples to one bolt. Both return a
// [Result] with the emitted tuples, the acks and fails, the errors and the dead letters:
//
//	got := workertest.RunBolt(t, top, "split", workertest.From("lines", topology.String("a b")))
//	if words := got.Emitted("split"); len(words) != 2 {
//		t.Errorf("got %v", words)
//	}
package workertest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
	"github.com/gale/gale/worker/internal/running"
)

// Option changes how a topology is run.
type Option func(*settings)

type settings struct {
	workers      int
	timeout      time.Duration
	allowCrashes bool
	unrecorded   bool
	until        func() bool
}

// Workers spreads the tasks over n workers in this process, which talk over loopback. The default is one.
func Workers(n int) Option { return func(s *settings) { s.workers = max(n, 1) } }

// Timeout sets how long the run may take before the test fails. The default is a minute.
func Timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// AllowCrashes lets a task restart after a crash, and a topology with checkpoints roll back, as on a cluster. By
// default, either fails the test.
func AllowCrashes() Option { return func(s *settings) { s.allowCrashes = true } }

// Unrecorded leaves out the bolt that records the unread streams for [Result.Emitted]. Without that reader, the
// records that a connector or a window would send to its dead or late stream go to [Result.DeadLetters], as they do
// on a cluster.
func Unrecorded() Option { return func(s *settings) { s.unrecorded = true } }

// Until ends the run as soon as done returns true. Use it with spouts whose input has no end. done is called every
// few milliseconds, on the test's goroutine.
func Until(done func() bool) Option { return func(s *settings) { s.until = done } }

// stopGrace is ample, since a finished topology has only to close its tasks.
const stopGrace = 10 * time.Second

// Run runs t until every spout has returned [topology.ErrEnd] and all tuples have been processed, and then closes
// every task. It fails the test if the topology is invalid, a task crashes, the topology rolls back, or the time runs
// out. Any other error of a component only appears in [Result.Errors].
//
// Shell components run in the directory named resources in the test's package. Checkpoints go to a temporary
// directory, whatever t sets.
func Run(tb testing.TB, t *topology.Topology, options ...Option) *Result {
	tb.Helper()
	s := settings{workers: 1, timeout: time.Minute, until: func() bool { return false }}
	for _, option := range options {
		option(&s)
	}
	result := &Result{emitted: map[[2]string][][]topology.Value{}, prepared: map[int64][]row{}}
	code := (*blueprint.Blueprint)(t).Clone()
	code.Set(conf.CheckpointDir.Name, "")
	if !s.unrecorded {
		result.tap(code)
	}
	cluster, err := local.Start(code, local.Options{
		Name: "test", Workers: s.workers, ResourceDir: local.ResourceDir(""),
		Logger: slog.New(slog.NewTextHandler(tb.Output(), nil)),
	})
	if err != nil {
		tb.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	crashed := func() bool {
		return !s.allowCrashes && slices.ContainsFunc(cluster.Workers, hasCrashed)
	}
	finished := running.Poll(ctx, func() bool { return crashed() || s.until() || cluster.Finished() || cluster.Failure() != nil })
	grace := stopGrace
	if !finished || crashed() {
		grace = time.Second
	}
	err = cluster.Stop(grace)
	result.collect(cluster)
	var readErr error
	result.DeadLetters, readErr = takeDeadLetters(cluster.DeadLetters)
	err = errors.Join(err, readErr, cluster.Failure())
	switch {
	case crashed():
		tb.Fatalf("a task crashed: %q", result.Errors)
	case !finished:
		tb.Fatalf("the topology did not finish in %v; each spout must return topology.ErrEnd, and each kept tuple be acked or failed\n%s", s.timeout, result.progress())
	case err != nil:
		tb.Fatal(err)
	}
	return result
}

func hasCrashed(w *running.Worker) bool {
	s := w.Stats()
	return s.Checkpoints != nil && s.Checkpoints.Rollbacks > 0 || slices.ContainsFunc(s.Tasks, func(t gale.TaskStats) bool { return t.Restarts > 0 })
}

func taskStats(cluster *local.Cluster) (tasks []gale.TaskStats) {
	for _, w := range cluster.Workers {
		tasks = append(tasks, w.Stats().Tasks...)
	}
	return tasks
}
