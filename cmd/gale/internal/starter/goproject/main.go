// This topology counts words. Run it in one process with "go run .", or on a cluster with "gale submit . words".
package main

import (
	"context"
	"strings"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() { worker.Main(wordCount()) }

func wordCount() *topology.Topology {
	t := topology.New()
	t.Spout("lines", func() topology.Spout { return lines{time.NewTicker(100 * time.Millisecond)} }).Emits("line")
	t.BoltFunc("split", split).From("lines", topology.Shuffle()).Emits("word")
	t.Bolt("count", func() topology.Bolt { return &count{} }).From("split", topology.Fields("word")).Emits("word", "count").Parallelism(2)
	return t
}

// lines is a spout that repeats one sentence. Replace it with your own source; the packages under gale/connector read
// from queues such as Kafka.
type lines struct{ pace *time.Ticker }

// Next is called again and again. It may block until it has a tuple or ctx ends. Track makes gale follow the tuple
// through the bolts, and call Fail if one of them fails it.
func (l lines) Next(ctx context.Context, out *topology.SpoutCollector) error {
	select {
	case <-l.pace.C:
		line := topology.String("the wind blows and the rain falls")
		out.Track(line).Emit(line)
	case <-ctx.Done():
	}
	return nil
}

// Fail gets the id that was given to Track. Here the id is the line itself, so it can simply be emitted again.
func (lines) Fail(line topology.Value, out *topology.SpoutCollector) error {
	out.Track(line).Emit(line)
	return nil
}

// split emits each word of a line. The words are anchored to the line automatically, and returning nil acks it.
func split(in topology.Tuple, out *topology.Collector) error {
	for word := range strings.FieldsSeq(in.Value(0).String()) {
		out.Emit(topology.String(word))
	}
	return nil
}

// count keeps its counts in keyed state, which outlasts crashes, rescaling and resubmits.
type count struct{ counts *topology.State[int64] }

func (c *count) Open(task *topology.Task) error {
	c.counts = topology.NewState[int64](task, "counts")
	return nil
}

func (c *count) Execute(in topology.Tuple, out *topology.Collector) error {
	n := c.counts.At(in.Key())
	*n++
	out.Emit(in.Value(0), topology.Int64(*n))
	return nil
}
