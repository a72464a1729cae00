// Package nexmark has Nexmark's queries and a count of many keys, as topologies on gale's public API.
// ../testdata/nexmark has the same events and jobs for Flink, and docs/performance.md gives the method.
package nexmark

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

// Job is a query or a count, with the size of its input.
type Job struct {
	Name string
	// Events includes the WarmUp, which is not measured.
	Events, WarmUp int64
	// Keys is the number of keys of a count, and 0 for a query.
	Keys int64
	// MemoryMiB is the memory limit, or 0.
	MemoryMiB int
}

// Queries have as many events as the slower of Flink's two APIs can process in the time that a run has.
var Queries = []Job{
	query("q0", 60e6), query("q1", 60e6), query("q2", 60e6), query("q3", 40e6), query("q4", 8e6), query("q5", 12e6), query("q7", 12e6),
	query("q8", 40e6), query("q9", 6e6), query("q11", 10e6), query("q18", 5e6), query("q19", 4e6), query("q20", 4e6),
}

// Counts have seen each of their keys by the end of the warm-up.
var Counts = []Job{
	{Name: "count-2m", Events: 16e6, WarmUp: 6e6, Keys: 2e6},
	{Name: "count-10m", Events: 12e6, WarmUp: 10e6, Keys: 10e6, MemoryMiB: 256},
}

func query(name string, events int64) Job { return Job{Name: name, Events: events, WarmUp: events / 3} }

// Scaled returns the job with its events and keys multiplied by a factor.
func (j Job) Scaled(factor float64) Job {
	for _, n := range []*int64{&j.Events, &j.WarmUp, &j.Keys} {
		*n = int64(float64(*n) * factor)
	}
	return j
}

// Run runs the job in this process. It keeps its checkpoints in dir, and leaves there what [ReadOutcome] reads.
func (j Job) Run(ctx context.Context, dir string) error {
	r := &run{Job: j, dir: dir, t: topology.New().ExactlyOnce().Set("gale.checkpoint.dir", filepath.Join(dir, "checkpoints"))}
	if j.Keys > 0 {
		count(r)
	} else if build, ok := queries[j.Name]; ok {
		build(r)
	} else {
		return fmt.Errorf("there is no query %q", j.Name)
	}
	if err := worker.Run(ctx, r.t); err != nil {
		return err
	}
	text, err := json.Marshal(r.meter.outcome)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, outcomeFile), text, 0o644))
}

// run is what the components of a running job share.
type run struct {
	Job
	dir   string
	t     *topology.Topology
	meter meter
}
