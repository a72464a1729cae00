// Command squares is a topology that uses every feature that is hard for a shell component. It writes to the directory test.dir.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

const last = 500

func main() {
	fmt.Println("a print before the handshake")
	t := topology.New().Set("topology.max.spout.pending", 200)
	t.Spout("numbers", func() topology.Spout { return &numbers{} }).Emits("number")
	t.Bolt("square", func() topology.Bolt { return &square{} }).Parallelism(2).
		From("numbers", topology.Fields("number")).Emits("square", "task")
	t.Bolt("batch", func() topology.Bolt { return &batch{} }).TickEvery(100*time.Millisecond).
		From("square", topology.Shuffle()).FromStream("batch", "again", topology.Shuffle()).
		Stream("again", "square", "task").Emits("lines")
	t.Bolt("sink", func() topology.Bolt { return &sink{} }).From("batch", topology.Global())
	worker.Main(t)
}

func note(task *topology.Task, file, text string) error {
	f, err := os.OpenFile(filepath.Join(task.Conf()["test.dir"].(string), file), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// numbers blocks for test.pause seconds, and then emits 1 to last, again if they fail.
type numbers struct {
	task        *topology.Task
	start       time.Time
	sent, acked int
}

func (n *numbers) Open(task *topology.Task) error {
	pause, _ := task.Conf()["test.pause"].(int64)
	n.task, n.start = task, time.Now().Add(time.Duration(pause)*time.Second)
	return note(task, "spout", "open\n")
}

func (n *numbers) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if n.sent == last {
		return topology.ErrEnd
	}
	select {
	case <-time.After(time.Until(n.start)):
		n.sent++
		return n.Fail(topology.Int(n.sent), out)
	case <-ctx.Done():
		return nil
	}
}

func (n *numbers) Fail(id topology.Value, out *topology.SpoutCollector) error {
	out.Track(id).Emit(id)
	return nil
}

func (n *numbers) Ack(topology.Value, *topology.SpoutCollector) error {
	n.acked++
	if n.acked == last {
		return note(n.task, "spout", "all acked\n")
	}
	return nil
}

type square struct{ task *topology.Task }

func (s *square) Open(task *topology.Task) error {
	s.task = task
	return nil
}

func (s *square) Execute(in topology.Tuple, out *topology.Collector) error {
	n := in.Field("number").Int()
	out.Emit(topology.Int(n*n), topology.String(fmt.Sprintf("%s %d/%d", s.task.Component(), s.task.Index(), s.task.Count())))
	return nil
}

// batch sends each tuple round to itself, and then emits many as one.
type batch struct {
	kept  []topology.Tuple
	lines string
}

func (b *batch) Execute(in topology.Tuple, out *topology.Collector) error {
	if in.Component() != "batch" {
		out.Stream("again").Emit(in.Field("square"), topology.String(fmt.Sprint(in.Field("task"), " = task ", in.Task())))
		return nil
	}
	b.kept, b.lines = append(b.kept, in.Keep()), b.lines+fmt.Sprintln(in.Values())
	return nil
}

func (b *batch) Tick(out *topology.Collector) error {
	if len(b.kept) > 0 {
		out.EmitAnchored(b.kept, topology.String(b.lines))
	}
	for _, t := range b.kept {
		out.Ack(t)
	}
	*b = batch{}
	return nil
}

// sink refuses its first input, whose numbers come again only if every anchor has held.
type sink struct {
	square
	refused bool
}

func (s *sink) Execute(in topology.Tuple, _ *topology.Collector) error {
	if !s.refused {
		s.refused = true
		return errors.New("the first batch is refused")
	}
	return note(s.task, "squares", in.Field("lines").String())
}
