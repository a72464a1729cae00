// Command visits counts the visits of each page in each minute, exactly once. It shows windows in event time, a spout
// that can resume from a checkpoint (logs.go), and a sink that commits in two phases (files.go).
//
//	visits [-follow] [-tasks N] LOGS RESULTS
//
// Each file in the directory LOGS has lines such as "2026-01-31T12:00:07Z /about". They may be up to ten seconds out
// of order. The directory RESULTS gets files of minute, page and count, in which no line is missing or repeated. A
// line that is malformed or late becomes a dead letter.
//
// A second submit under the same name goes on where the first has stopped. A run that starts with no state counts all
// of LOGS, and adds its files to those in RESULTS. README.md has the rules for log rotation, and for the minutes that
// are still open at the end.
package main

import (
	"flag"
	"log"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	follow := flag.Bool("follow", false, "wait for more lines and files at the end of the logs")
	tasks := flag.Int("tasks", 2, "the parallelism")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: visits [-follow] [-tasks N] LOGS RESULTS")
	}
	worker.Main(visits(flag.Arg(0), flag.Arg(1), *follow, *tasks))
}

func visits(from, to string, follow bool, tasks int) *topology.Topology {
	t := topology.New().ExactlyOnce().Set("topology.workers", 2)
	t.Spout("logs", func() topology.Spout { return &logs{dir: from, follow: follow} }).
		Emits("page").Watermarks(10 * time.Second).Parallelism(tasks)
	t.Bolt("count", topology.Windowed(topology.EventTime.Tumbling(time.Minute), topology.Aggregate[struct{}]{Emit: emitCount})).
		From("logs", topology.Fields("page")).Emits("minute", "page", "visits").Parallelism(tasks)
	t.Bolt("files", func() topology.Bolt { return &files{dir: to} }).From("count", topology.Shuffle()).Parallelism(tasks)
	return t
}

// emitCount is called for each page when its window closes. A window counts its tuples itself, so no aggregate is
// needed.
func emitCount(w topology.Window, _ struct{}, out *topology.Collector) error {
	out.Emit(topology.String(w.Start.Format(time.RFC3339)), w.Key.Value(0), topology.Int64(w.Count))
	return nil
}
