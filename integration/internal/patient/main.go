// Command patient is a topology whose configuration selects a bottleneck or a failure, for gale doctor to find.
//
// Its source is a file that grows by a byte for each record. The spout's Ack
// sets that byte, and the bolt sets the same one in a second file.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t := topology.New()
	t.Spout("source", func() topology.Spout { return &source{} }).Emits("n", "key", "padding")
	work := t.Bolt("work", func() topology.Bolt { return &work{} }).From("source", topology.Fields("key"))
	if len(os.Args) > 1 {
		work.MaxRate(20)
	}
	worker.Main(t)
}

func setting[T any](task *topology.Task, name string) T {
	v, _ := task.Conf()["patient."+name].(T)
	return v
}

// marks is a file with a byte for each record.
type marks struct{ *os.File }

func (m *marks) open(task *topology.Task, suffix string) (err error) {
	m.File, err = os.OpenFile(setting[string](task, "log")+suffix, os.O_RDWR|os.O_CREATE, 0o600)
	return err
}

func (m marks) set(n int64) error {
	_, err := m.WriteAt([]byte{1}, n)
	return err
}

type source struct {
	marks
	task            *topology.Task
	next, done, end int64
	padding         topology.Value
}

func (s *source) Open(task *topology.Task) error {
	s.task, s.padding = task, topology.String(strings.Repeat("x", int(setting[int64](task, "padding"))))
	if setting[string](task, "work") == "exit" {
		fmt.Fprintln(os.Stderr, "the licence has expired")
		os.Exit(3)
	}
	return s.open(task, "")
}

func (s *source) acked(n int64) bool {
	var mark [1]byte
	_, _ = s.ReadAt(mark[:], n)
	return mark[0] != 0
}

func (s *source) reportPartition() error {
	info, err := s.Stat()
	if err != nil {
		return err
	}
	for s.end = info.Size(); s.done < s.end && s.acked(s.done); {
		s.done++
	}
	s.task.ReportPartitions(topology.Partition{Name: "log", Done: s.done, End: s.end})
	return nil
}

func (s *source) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.task.Index() > 0 {
		s.task.ReportPartitions()
		return nil
	}
	if err := s.reportPartition(); err != nil {
		return err
	}
	for s.next < s.end && s.acked(s.next) {
		s.next++
	}
	if s.next < s.end {
		askDatabase(time.Duration(setting[int64](s.task, "read.millis")) * time.Millisecond)
		s.next++
		return s.Fail(topology.Int64(s.next-1), out)
	}
	return nil
}

func (s *source) Ack(n topology.Value, _ *topology.SpoutCollector) error { return s.set(n.Int64()) }

func (s *source) Fail(n topology.Value, out *topology.SpoutCollector) error {
	key := n
	if n.Int64()%10 < setting[int64](s.task, "hot") {
		key = topology.String("<popular>")
	}
	out.Track(n).Emit(n, key, s.padding)
	return nil
}

type work struct {
	marks
	mode string
	cost time.Duration
}

func (w *work) Open(task *topology.Task) error {
	w.mode, w.cost = setting[string](task, "work"), time.Duration(setting[int64](task, "millis"))*time.Millisecond
	if w.mode == "crash" {
		return errors.New("no such table: orders")
	}
	return w.open(task, ".arrived")
}

// onlyConnection stands for an outside system that serves one call at a time.
var onlyConnection sync.Mutex

func askDatabase(d time.Duration) { time.Sleep(d) }

func (w *work) Execute(in topology.Tuple, out *topology.Collector) error {
	switch w.mode {
	case "compute":
		// The work is timed by the wall clock, so that its cost is the same however busy the machine is.
		for start := time.Now(); time.Since(start) < w.cost; {
			runtime.Gosched()
		}
	case "queue":
		onlyConnection.Lock()
		defer onlyConnection.Unlock()
		askDatabase(w.cost)
	case "forget":
		if in.Value(0).Int()%10 == 0 {
			in.Keep()
		}
	case "later":
		kept, async := in.Keep(), out.Async()
		time.AfterFunc(w.cost, func() { async.Ack(kept) })
	default:
		askDatabase(w.cost)
	}
	return w.set(in.Value(0).Int64())
}
