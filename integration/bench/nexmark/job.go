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
	"slices"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

// Job is a query or a count, with the size of its input.
type Job struct {
	Name, Title string
	// Events includes the WarmUp, which is not measured.
	Events, WarmUp int64
	// Keys is the number of keys of a count, and 0 for a query.
	Keys int64
	// MemoryMiB is the memory limit, or 0.
	MemoryMiB int
}

// Queries have the most events that a run may have. Those that keep all bids have few, so that Flink's heap has room.
var Queries = []Job{
	query("q0", "pass through", 150e6), query("q1", "currency conversion", 150e6), query("q2", "selection", 150e6),
	query("q3", "local items", 180e6), query("q4", "average price", 45e6), query("q5", "hot items", 45e6),
	query("q7", "highest bid", 45e6), query("q8", "new sellers", 180e6), query("q9", "winning bids", 45e6),
	query("q11", "sessions", 45e6), query("q18", "last bids", 9e6), query("q19", "top ten bids", 9e6), query("q20", "bids with auctions", 9e6),
}

// Counts have seen each of their keys by the end of the warm-up.
var Counts = []Job{
	{Name: "count-2m", Title: "2 million keys in memory", Events: 60e6, WarmUp: 12e6, Keys: 2e6},
	{Name: "count-10m", Title: "10 million keys under a limit of 256 MiB", Events: 11.5e6, WarmUp: 10e6, Keys: 10e6, MemoryMiB: 256},
}

// Jobs are the queries and the counts.
var Jobs = slices.Concat(Queries, Counts)

func query(name, title string, events int64) Job {
	return Job{Name: name, Title: title, Events: events, WarmUp: events / 3 * 2}
}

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
	o := r.meter.outcome
	o.Events, o.WarmUp = j.Events, j.WarmUp
	text, err := json.Marshal(o)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, outcomeFile), text, 0o644))
}

// run is what the components of a running job share.
type run struct {
	Job
	dir   string
	t     *topology.Topology
	meter meter
}

// These are Flink's APIs, as the results name them.
const (
	SQL        = "SQL"
	DataStream = "DataStream"
)

// FlinkAPIs lists the APIs on which Flink runs the job.
func (j Job) FlinkAPIs() []string {
	if j.Keys > 0 {
		return []string{DataStream}
	}
	return []string{SQL, DataStream}
}

// Row names the results of both systems for the events that Flink has taken on one API.
func Row(job, api string) string { return job + "-" + api }
