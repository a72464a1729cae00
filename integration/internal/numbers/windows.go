package main

import (
	"time"

	"github.com/gale/gale/topology"
)

// throughWindows sends the numbers through a slow bolt and keeps them in windows, so they are acked before they arrive. It sets no key.
func throughWindows(each time.Duration) *topology.Topology {
	t := topology.New()
	t.Spout("numbers", func() topology.Spout { return &numbers{} }).Emits("n")
	t.BoltFunc("slow", func(in topology.Tuple, out *topology.Collector) error {
		time.Sleep(each)
		out.Emit(in.Value(0), topology.Int(in.Value(0).Int()%7))
		return nil
	}).From("numbers", topology.Shuffle()).Emits("n", "key")
	t.Bolt("windows", topology.Windowed(topology.ProcessingTime.Tumbling(time.Second), topology.Aggregate[[]int]{
		Add: func(kept *[]int, in topology.Tuple) error {
			*kept = append(*kept, in.Value(0).Int())
			return nil
		},
		Emit: func(_ topology.Window, kept []int, out *topology.Collector) error {
			for _, n := range kept {
				out.Emit(topology.Int(n), topology.String(text))
			}
			return nil
		},
	})).From("slow", topology.Fields("key")).Emits("n", "text").Parallelism(3)
	t.Bolt("sink", func() topology.Bolt { return &sink{} }).From("windows", topology.Fields("n")).Parallelism(2)
	return t
}
