// Wordcount counts the words of text files, on two workers, with every line acked.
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

func split(in topology.Tuple, out *topology.Collector) error {
	for word := range strings.FieldsSeq(in.Value(0).String()) {
		out.Emit(topology.String(word))
	}
	return nil
}
