// Package shapes has the topologies that gale and its peers are measured on.
// They use the public API as the guide teaches it.
package shapes

import (
	"context"
	"fmt"
	"strings"

	"github.com/gale/gale/topology"
)

// Shape is a topology to measure.
type Shape struct {
	// Kind is chain or wordcount.
	Kind    string
	Acked   bool
	Workers int
	// Limit ends the spout after this many tuples, unless it is 0.
	Limit int
}

// WordsPerSentence is how many tuples reach the word count's sink for each of its spout's.
const WordsPerSentence = 10

// Name is the shape's name in tables and benchmarks.
func (s Shape) Name() string {
	name := s.Kind
	if s.Acked {
		name += "-acked"
	}
	if s.Workers > 1 {
		name += fmt.Sprintf("-%dw", s.Workers)
	}
	return name
}

// Topology builds the shape. Its components are spout, middle and sink.
func (s Shape) Topology() *topology.Topology {
	t := topology.New().Set("topology.workers", max(s.Workers, 1))
	texts := []string{strings.Repeat("x", 100)}
	if s.Kind == "wordcount" {
		texts = Sentences()
	}
	t.Spout("spout", func() topology.Spout { return &spout{texts: texts, tracked: s.Acked, limit: s.Limit} }).Emits("text")
	if s.Kind == "chain" {
		t.BoltFunc("middle", relay).From("spout", topology.Shuffle()).Emits("text")
		t.BoltFunc("sink", discard).From("middle", topology.Shuffle())
	} else {
		t.BoltFunc("middle", split).From("spout", topology.Shuffle()).Emits("word")
		t.Bolt("sink", func() topology.Bolt { return count{} }).Parallelism(2).From("middle", topology.Fields("word"))
	}
	return t
}

// Sentences returns 4,096 sentences from 10,000 words, by a generator that the peers' programs repeat.
func Sentences() []string {
	sentences, state := make([]string, 4096), uint32(1)
	for i := range sentences {
		words := make([]string, WordsPerSentence)
		for j := range words {
			state = state*1664525 + 1013904223
			words[j] = fmt.Sprintf("word%d", (state>>8)%10000)
		}
		sentences[i] = strings.Join(words, " ")
	}
	return sentences
}

// spout emits its texts in turn. Their number is a power of two.
type spout struct {
	texts       []string
	tracked     bool
	next, limit int
}

func (s *spout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next == s.limit && s.limit > 0 {
		return topology.ErrEnd
	}
	text := topology.String(s.texts[s.next&(len(s.texts)-1)])
	if s.tracked {
		out.Track(topology.Int(s.next)).Emit(text)
	} else {
		out.Emit(text)
	}
	s.next++
	return nil
}

func relay(in topology.Tuple, out *topology.Collector) error {
	out.Emit(in.Value(0))
	return nil
}

func discard(topology.Tuple, *topology.Collector) error { return nil }

func split(in topology.Tuple, out *topology.Collector) error {
	for word := range strings.SplitSeq(in.Value(0).String(), " ") {
		out.Emit(topology.String(word))
	}
	return nil
}

type count map[string]int

func (c count) Execute(in topology.Tuple, _ *topology.Collector) error {
	c[in.Value(0).String()]++
	return nil
}
