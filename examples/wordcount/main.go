// Wordcount counts the words of text files. It is the example to read first: it has a spout that replays failed
// tuples, three groupings, and bolts that act on ticks.
//
//	go run ./examples/wordcount README.md docs
package main

import (
	"flag"
	"strings"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	outDir := flag.String("out", "", "write all counts into this `folder` when the text has ended")
	loop := flag.Bool("loop", false, "read the text again and again")
	flag.Parse()
	worker.Main(wordCount(text{paths: flag.Args(), loop: *loop}, *outDir))
}

// wordCount declares the topology. The shuffle grouping spreads lines evenly over the tasks of split. The fields
// grouping sends equal words to the same task of count. The global grouping sends all rankings to one task of top.
func wordCount(source text, outDir string) *topology.Topology {
	t := topology.New().Set("topology.workers", 2)
	t.Spout("lines", func() topology.Spout { return &lines{text: source} }).
		Emits("line")
	t.BoltFunc("split", split).Parallelism(2).
		From("lines", topology.Shuffle()).Emits("word")
	t.Bolt("count", func() topology.Bolt { return &count{words: map[string]*int{}, outDir: outDir} }).Parallelism(2).
		From("split", topology.Fields("word")).Emits("word", "count").TickEvery(time.Second)
	t.Bolt("top", func() topology.Bolt { return &top{words: map[string]int{}} }).
		From("count", topology.Global()).TickEvery(time.Second)
	return t
}

// split emits each word of a line. The words are anchored to the line automatically, and returning nil acks it.
func split(in topology.Tuple, out *topology.Collector) error {
	for word := range strings.FieldsSeq(in.Value(0).String()) {
		out.Emit(topology.String(word))
	}
	return nil
}
