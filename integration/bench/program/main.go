// Command program is the topology that the benchmark submits to gale.
package main

import (
	"flag"

	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/worker"
)

func main() {
	var s shapes.Shape
	flag.StringVar(&s.Kind, "kind", shapes.Chain, "chain, wordcount, shell, latency, idle or stalled")
	flag.BoolVar(&s.Acked, "acked", false, "track every tuple")
	flag.BoolVar(&s.ExactlyOnce, "exactly-once", false, "take checkpoints")
	flag.StringVar(&s.Dir, "dir", "", "the folder of the board")
	flag.Parse()
	worker.Main(s.Topology())
}
