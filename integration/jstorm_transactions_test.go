package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
)

// commits runs one of the transactional topologies on two workers, until it has committed ten whole batches in order.
func (s *jstormHome) commits(shape string) {
	t := s.t
	t.Helper()
	settings := conf.Config{"topology.workers": 2, "topology.message.timeout.secs": 10, "transaction.schedule.batch.delay.ms": 200, "transaction.spout.init.retry.secs": 2}
	if shape == "Snapshots" {
		settings["topology.acker.executors"] = 0
	}
	// Storm's transactional API needs nothing of JStorm's worker, so by default it gets a component host.
	stockWorkers := 2
	if shape == "Transactions" {
		stockWorkers = 0
	}
	s.java("submit", s.topology, shape, shape, s.jsonOf(settings))
	// A commit that times out is repeated.
	var batches []string
	fixture.Until(t, shape+" commits ten batches", func() bool {
		batches = slices.Compact(s.lines(shape))
		return len(batches) >= 10
	})
	last := 0
	for _, batch := range batches {
		var id, count int
		if _, err := fmt.Sscan(batch, &id, &count); err != nil || id <= last || count != 10 {
			t.Fatalf("%s has committed, as id and count: %q", shape, batches)
		}
		last = id
	}
	if workers := s.workers(shape); len(workers) != stockWorkers {
		t.Errorf("the stock workers of %s are %v", shape, workers)
	}
	s.link("kill", shape, "0")
}

// The workers of 2.1.1 stall in each of these by themselves; docs/jstorm.md says why.
func TestEveryTransactionalAPICommitsOnJStorm(t *testing.T) {
	fixture.Slow(t, "test-takeovers")
	withJStorm(t, "2.2.1", func(s *jstormHome) {
		s.createHome()
		s.startDaemons()
		for _, shape := range []string{"Transactions", "Batches", "Snapshots"} {
			s.commits(shape)
		}
	})
}
