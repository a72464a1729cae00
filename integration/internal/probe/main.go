// Command probe is a topology that prints what its worker is given, whenever that changes.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t := topology.New()
	t.Spout("clock", func() topology.Spout { return &clock{} }).Emits("n", "text")
	t.BoltFunc("sink", func(topology.Tuple, *topology.Collector) error { return nil }).From("clock", topology.Shuffle())
	worker.Main(t)
}

type clock struct {
	task  *topology.Task
	ticks int
	seen  string
}

func (c *clock) Open(task *topology.Task) error {
	c.task = task
	return nil
}

func (c *clock) Next(_ context.Context, out *topology.SpoutCollector) error {
	time.Sleep(20 * time.Millisecond)
	c.ticks++
	c.task.Logger().Debug("tick")
	out.Track(topology.Int(c.ticks)).Emit(topology.Int(c.ticks), topology.String("two\nlines"))

	words, _ := os.ReadFile("words.txt") // not every run maps it
	credentials := c.task.Credentials()
	if now := fmt.Sprintf("words=%s credentials=%v limit=%d", words, credentials, debug.SetMemoryLimit(-1)); now != c.seen {
		c.seen = now
		fmt.Println(now)
		// A second flood would rotate away the line that a test is about to look for.
		if credentials["flood"] != "" && len(credentials) == 1 {
			fmt.Println(strings.Repeat("~", 1<<20))
		}
	}
	return nil
}
