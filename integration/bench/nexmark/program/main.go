// Command program runs one job of package nexmark on gale.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/gale/gale/integration/bench/nexmark"
)

func main() {
	var j nexmark.Job
	flag.StringVar(&j.Name, "name", "q0", "the query")
	flag.Int64Var(&j.Events, "events", 1e6, "the number of events")
	flag.Int64Var(&j.WarmUp, "warm-up", 0, "how many of them are not measured")
	flag.Int64Var(&j.Keys, "keys", 0, "count this many keys, in place of a query")
	dir := flag.String("dir", ".", "an empty folder for the checkpoints and the outcome")
	flag.Parse()
	if err := j.Run(context.Background(), *dir); err != nil {
		log.Fatal(err)
	}
}
