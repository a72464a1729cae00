package topology_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

type sentences struct{ left []string }

func (s *sentences) Next(_ context.Context, out *topology.SpoutCollector) error {
	if len(s.left) == 0 {
		return topology.ErrEnd
	}
	line := topology.String(s.left[0])
	s.left = s.left[1:]
	out.Track(line).Emit(line)
	return nil
}

func (s *sentences) Fail(line topology.Value, out *topology.SpoutCollector) error {
	out.Track(line).Emit(line)
	return nil
}

type count map[string]int

func (c count) Execute(in topology.Tuple, _ *topology.Collector) error {
	c[in.Field("word").String()]++
	return nil
}

func (c count) Flush(*topology.Collector) error {
	fmt.Println(map[string]int(c))
	return nil
}

func Example() {
	t := topology.New()
	t.Spout("lines", func() topology.Spout { return &sentences{[]string{"to be or", "not to be"}} }).Emits("line")
	t.BoltFunc("split", func(in topology.Tuple, out *topology.Collector) error {
		for word := range strings.FieldsSeq(in.Field("line").String()) {
			out.Emit(topology.String(word))
		}
		return nil
	}).From("lines", topology.Shuffle()).Emits("word").Parallelism(2)
	t.Bolt("count", func() topology.Bolt { return count{} }).From("split", topology.Fields("word"))
	worker.Main(t)
	// Output: map[be:2 not:1 or:1 to:2]
}
