// Command ledger is an exactly-once topology that shows whether a number is lost, repeated or miscounted.
//
// It counts rising numbers by their remainder, in keyed state, and commits each
// with its count to a journal: a file with one history.Commit on each line.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"time"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

var (
	journal = flag.String("journal", "", "the file of commits, which must exist")
	pause   = flag.Duration("pause", 0, "the time between two numbers")
)

func main() {
	flag.Parse()
	t := topology.New().ExactlyOnce()
	t.Spout("numbers", func() topology.Spout { return &numbers{} }).Emits("key", "n")
	t.Bolt("count", func() topology.Bolt { return &count{} }).From("numbers", topology.Fields("key")).Emits("n", "count").Parallelism(3)
	t.Bolt("journal", func() topology.Bolt { return &journalSink{} }).From("count", topology.Shuffle()).Parallelism(2)
	worker.Main(t)
}

type numbers struct{ next int }

func (s *numbers) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(s.next)}, nil
}

func (s *numbers) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		s.next = next.Int()
	}
	return nil
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutCollector) error {
	time.Sleep(*pause)
	out.Emit(topology.Int(s.next%history.Keys), topology.Int(s.next))
	s.next++
	return nil
}

type count struct{ counts *topology.State[int] }

func (c *count) Open(task *topology.Task) error {
	c.counts = topology.NewState[int](task, "counts")
	return nil
}

func (c *count) Execute(in topology.Tuple, out *topology.Collector) error {
	seen := c.counts.At(in.Key())
	*seen++
	out.Emit(in.Value(1), topology.Int(*seen))
	return nil
}

// journalSink keeps each transaction in the checkpoint itself, so it has nothing to abort.
type journalSink struct{ open history.Commit }

func (c *journalSink) Open(task *topology.Task) error {
	c.open.Task = task.Index()
	return nil
}

func (c *journalSink) Begin(checkpoint int64) error {
	c.open.Checkpoint, c.open.Entries = checkpoint, nil
	return nil
}

func (c *journalSink) Execute(in topology.Tuple, _ *topology.Collector) error {
	c.open.Entries = append(c.open.Entries, history.Entry{Number: in.Value(0).Int(), Count: in.Value(1).Int()})
	return nil
}

func (c *journalSink) Prepare() (topology.Value, error) {
	line, err := json.Marshal(c.open)
	return topology.String(string(line)), err
}

// Commit begins a new line, since a kill may have cut the last one short.
func (*journalSink) Commit(line topology.Value) error {
	f, err := os.OpenFile(*journal, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString("\n" + line.String() + "\n")
	return errors.Join(err, f.Close())
}

func (*journalSink) Abort(_, _ int64) error { return nil }
