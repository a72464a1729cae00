// Command faulty is a topology with the fault that its setting faulty.mode names. A spout feeds a bolt, which feeds windows.
package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t := topology.New()
	source := t.Spout("source", func() topology.Spout { return &source{} }).Emits("n")
	t.Bolt("work", func() topology.Bolt { return &work{} }).From("source", topology.Shuffle())
	if len(os.Args) > 1 {
		source.Watermarks(0)
		t.Bolt("windows", topology.Windowed(topology.EventTime.Tumbling(time.Second), topology.Aggregate[int]{
			Add:  func(n *int, _ topology.Tuple) error { *n++; return nil },
			Emit: func(topology.Window, int, *topology.Collector) error { return nil },
		})).From("source", topology.Global())
	}
	worker.Main(t)
}

func modeOf(task *topology.Task) string {
	mode, _ := task.Conf()["faulty.mode"].(string)
	return mode
}

type source struct {
	mode string
	next int
}

func (s *source) Open(task *topology.Task) error {
	s.mode = modeOf(task)
	if s.mode == "hang-open" {
		connect()
	}
	return nil
}

func connect() { time.Sleep(time.Hour) }

func (s *source) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(s.next)}, nil
}

func (s *source) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		s.next = next.Int()
	}
	return nil
}

func (s *source) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if s.mode == "finite" && s.next == 10 {
		return topology.ErrEnd
	}
	if s.mode == "idle" {
		<-ctx.Done()
		return nil
	}
	time.Sleep(20 * time.Millisecond)
	s.next++
	out.SetTime(s.eventTime())
	out.Track(topology.Int(s.next)).Emit(topology.Int(s.next))
	return nil
}

func (s *source) eventTime() time.Time {
	switch {
	case s.mode == "late" && s.next%100 == 0:
		return time.Now().Add(-time.Hour)
	case s.mode == "same-time":
		return time.Unix(1_700_000_000, 0)
	case s.mode == "future":
		return time.Now().Add(time.Hour)
	}
	return time.Now()
}

func (s *source) Ack(topology.Value, *topology.SpoutCollector) error {
	if s.mode == "hang-ack" {
		connect()
	}
	return nil
}

func (*source) Fail(topology.Value, *topology.SpoutCollector) error { return nil }

type work struct {
	mode   string
	opened time.Time
}

func (w *work) Open(task *topology.Task) error {
	w.mode, w.opened = modeOf(task), time.Now()
	return nil
}

func query() { time.Sleep(time.Hour) }

func (w *work) Execute(in topology.Tuple, out *topology.Collector) error {
	switch w.mode {
	case "hang":
		query()
	case "fail":
		return errors.New("the database refuses the password")
	case "forget":
		in.Keep()
	case "panic":
		panic("index out of range")
	case "exit":
		os.Exit(3)
	case "flaky":
		if time.Since(w.opened) > 4*time.Second {
			panic("the connection was reset")
		}
	case "reject":
		if in.Value(0).Int()%10 == 0 {
			out.Reject(in, errors.New("no such customer"))
		}
	}
	return nil
}
