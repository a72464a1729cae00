// Package shapes has the topologies that gale and its peers are measured on.
// They use the public API as the guide teaches it.
package shapes

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
)

// The kinds of Shape.
const (
	// Chain relays a 100-byte string.
	Chain = "chain"
	// WordCount splits sentences, and counts the words in two tasks.
	WordCount = "wordcount"
	// Shell is WordCount with split.py, from the shape's Dir, in the middle.
	Shell = "shell"
	// Pystorm is WordCount with all components from wordcount.py, which the program python in the shape's Dir runs.
	Pystorm = "pystorm"
	// Latency is a slow Chain whose tuples carry the time of their emit.
	Latency = "latency"
	// Idle is a Chain whose spout has nothing.
	Idle = "idle"
	// Stalled is a Chain whose sink takes one tuple, and then waits until the spout is stopped.
	Stalled = "stalled"
)

// Shape is a topology to measure.
type Shape struct {
	Kind  string
	Acked bool
	// ExactlyOnce is for a WordCount, which then counts in keyed state, with a checkpoint each second.
	ExactlyOnce bool
	Workers     int
	// Limit ends the spout after this many tuples, unless it is 0.
	Limit int
	// Dir is the directory of the board on which the tasks show their counts. It may be empty.
	Dir string
}

// WordsPerSentence is how many tuples reach the word count's sink for each of its spout's.
const WordsPerSentence = 10

// Name is the shape's name in tables and benchmarks.
func (s Shape) Name() string {
	name := s.Kind
	if s.Acked {
		name += "-acked"
	}
	if s.ExactlyOnce {
		name += "-exactly-once"
	}
	if s.Workers > 1 {
		name += fmt.Sprintf("-%dw", s.Workers)
	}
	return name
}

// Throughput lists the shapes that show a rate.
func Throughput() (all []Shape) {
	for workers := 1; workers <= 2; workers++ {
		for _, kind := range []string{Chain, WordCount} {
			all = append(all, Shape{Kind: kind, Workers: workers}, Shape{Kind: kind, Acked: true, Workers: workers})
		}
	}
	return all
}

// ExactlyOnce is the shape that shows what checkpoints cost.
var ExactlyOnce = Shape{Kind: WordCount, ExactlyOnce: true, Workers: 1}

// KafkaRow names the copy from Kafka to Kafka, which has programs of its own.
const KafkaRow = "kafka-acked"

// Settings are part of the shape, and the same on every system.
func (s Shape) Settings() conf.Config {
	settings := conf.Config{conf.TopologyWorkers.Name: max(s.Workers, 1), conf.TopologyAckerExecutors.Name: 0}
	if s.Acked {
		settings[conf.TopologyAckerExecutors.Name] = 1
		settings[conf.TopologyMaxSpoutPending.Name] = map[string]int{Chain: 20_000, Latency: 20_000, WordCount: 5_000, Shell: 1_000, Pystorm: 1_000}[s.Kind]
	}
	return settings
}

// FanOut is how many tuples reach the sink for each of the spout's.
func (s Shape) FanOut() int {
	if s.Kind == WordCount || s.Kind == Shell || s.Kind == Pystorm {
		return WordsPerSentence
	}
	return 1
}

// Topology builds the shape. Its components are spout, middle and sink.
func (s Shape) Topology() *topology.Topology {
	t := topology.New().Set(conf.ExactlyOnce.Name, s.ExactlyOnce)
	for key, value := range s.Settings() {
		t.Set(key, value)
	}
	t.Spout("spout", s.newSpout).Emits("text")
	t.Bolt("middle", s.newMiddle).From("spout", topology.Shuffle()).Emits("text")
	if sink := t.Bolt("sink", s.newSink); s.FanOut() > 1 {
		sink.From("middle", topology.Fields("text")).Parallelism(2)
	} else {
		sink.From("middle", topology.Shuffle())
	}
	return t
}

func (s Shape) pystormArgs(class string) []string {
	return []string{filepath.Join(s.Dir, "wordcount.py"), class, s.Dir}
}

func (s Shape) newSpout() topology.Spout {
	base := source{boardUser: boardUser{dir: s.Dir}, tracked: s.Acked, limit: int64(s.Limit)}
	switch s.Kind {
	case Pystorm:
		return multilang.Spout(filepath.Join(s.Dir, "python"), s.pystormArgs("Spout")...)()
	case Idle:
		return &idleSpout{base}
	case Latency:
		return &timestampSpout{source: base}
	case Chain, Stalled:
		return &textSpout{base, []string{strings.Repeat("x", 100)}}
	default:
		return &textSpout{base, Sentences()}
	}
}

func (s Shape) newMiddle() topology.Bolt {
	switch s.Kind {
	case Pystorm:
		return multilang.Bolt(filepath.Join(s.Dir, "python"), s.pystormArgs("Split")...)()
	case Shell:
		return multilang.Bolt("python3", filepath.Join(s.Dir, "split.py"))()
	case WordCount:
		return &split{boardUser{dir: s.Dir}}
	default:
		return &relay{boardUser{dir: s.Dir}}
	}
}

func (s Shape) newSink() topology.Bolt {
	base := sink{boardUser: boardUser{dir: s.Dir}}
	switch s.Kind {
	case Pystorm:
		return multilang.Bolt(filepath.Join(s.Dir, "python"), s.pystormArgs("Count")...)()
	case WordCount, Shell:
		if s.ExactlyOnce {
			return &stateSink{sink: base}
		}
		return &countSink{base, map[string]int{}}
	case Latency:
		return &latencySink{base}
	case Stalled:
		return &stalledSink{base}
	default:
		return &base
	}
}

// Sentences returns 4,096 sentences from 10,000 words, by a generator that the
// peers' programs repeat. Do not change the slice.
var Sentences = sync.OnceValue(func() []string {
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
})

// These rows compare gale's Python package with other systems for Python.
const (
	PythonWordCountRow = "python-wordcount"
	PythonWindowsRow   = "python-windows"
	PythonLatencyRow   = "python-latency"
)
