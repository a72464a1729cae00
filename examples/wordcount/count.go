package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale/gale/topology"
)

// count counts the words that the fields grouping sends to its task. The counts are in a plain map, so a crash loses
// them; topology.NewState would keep them.
type count struct {
	words  map[string]*int
	outDir string
	task   int
}

func (c *count) Open(task *topology.Task) error {
	c.task = task.ID()
	return nil
}

// Execute counts one word. It clones a new word, because the tuple's string may share memory with others, which the
// map would then keep alive.
func (c *count) Execute(in topology.Tuple, _ *topology.Collector) error {
	word := in.Value(0).String()
	n := c.words[word]
	if n == nil {
		n = new(int)
		c.words[strings.Clone(word)] = n
	}
	*n++
	return nil
}

// Tick is called each second, as TickEvery asks. It emits this task's most frequent words.
func (c *count) Tick(out *topology.Collector) error {
	var best ranking
	for word, n := range c.words {
		best = best.with(word, *n)
	}
	for _, r := range best {
		out.Emit(topology.String(r.word), topology.Int(r.count))
	}
	return nil
}

// Flush is called when the text has ended. It emits the final ranking, and writes all counts to a file if -out is
// given.
func (c *count) Flush(out *topology.Collector) error {
	if err := c.Tick(out); err != nil || c.outDir == "" {
		return err
	}
	var table bytes.Buffer
	for word, n := range c.words {
		fmt.Fprintf(&table, "%s\t%d\n", word, *n)
	}
	if err := os.MkdirAll(c.outDir, 0o755); err != nil {
		return err
	}
	// The rename keeps readers from seeing half a file.
	path := filepath.Join(c.outDir, fmt.Sprintf("counts-%d.tsv", c.task))
	if err := os.WriteFile(path+".new", table.Bytes(), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
