package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/topology"
)

// top merges the rankings of all tasks of count, and prints the most frequent words whenever they have changed.
type top struct {
	words   map[string]int
	printed string
}

func (t *top) Execute(in topology.Tuple, _ *topology.Collector) error {
	t.words[in.Field("word").String()] = in.Field("count").Int()
	return nil
}

func (t *top) Tick(*topology.Collector) error {
	var best ranking
	for word, n := range t.words {
		best = best.with(word, n)
	}
	var parts []string
	for _, r := range best {
		parts = append(parts, fmt.Sprintf("%q %d", r.word, r.count))
	}
	if line := strings.Join(parts, ", "); line != t.printed {
		t.printed = line
		fmt.Println("top words:", line)
	}
	return nil
}

func (t *top) Flush(out *topology.Collector) error { return t.Tick(out) }

const rankingSize = 5

// ranking holds the most frequent words, in descending order.
type ranking []rank

type rank struct {
	word  string
	count int
}

// with adds a word to the ranking, if it is frequent enough.
func (r ranking) with(word string, count int) ranking {
	at, _ := slices.BinarySearchFunc(r, rank{word, count}, func(a, b rank) int {
		return cmp.Or(b.count-a.count, strings.Compare(a.word, b.word))
	})
	if at == rankingSize {
		return r
	}
	return slices.Insert(r[:min(len(r), rankingSize-1)], at, rank{word, count})
}
