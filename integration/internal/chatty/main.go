// Command chatty is a topology that logs, prints and crashes.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

var crash = flag.String("crash", "", "a file that makes a goroutine of the bolt fragile panic once")

func main() {
	flag.Parse()
	t := topology.New()
	t.Spout("clock", func() topology.Spout { return &clock{} }).Emits("tick")
	t.BoltFunc("calm", spin).From("clock", topology.Shuffle())
	t.BoltFunc("fragile", fragile).From("clock", topology.Shuffle())
	worker.Main(t)
}

// clock prints and logs by turns.
type clock struct {
	task *topology.Task
	tick int64
}

func (c *clock) Open(task *topology.Task) error {
	c.task = task
	task.Logger().Info(`she said "hello" in C:\temp`)
	task.Logger().Error("a script has failed", "error", "Traceback (most recent call last):\n  File \"split.py\", line 7\nKeyError: 'word'")
	return nil
}

func (c *clock) Next(_ context.Context, out *topology.SpoutCollector) error {
	time.Sleep(200 * time.Millisecond)
	c.tick++
	if c.tick%2 == 0 {
		fmt.Println("printed", c.tick)
	} else {
		c.task.Logger().Info("logged", "tick", c.tick)
	}
	out.Emit(topology.Int64(c.tick))
	return nil
}

// spin gives a profile something to show.
func spin(topology.Tuple, *topology.Collector) error {
	for begun := time.Now(); time.Since(begun) < 20*time.Millisecond; {
	}
	return nil
}

func fragile(topology.Tuple, *topology.Collector) error {
	if os.Remove(*crash) == nil {
		go func() { panic("out of cheese") }()
	}
	return nil
}
