// Command numbers is a topology that shows whether any tuple is lost.
//
// It sends each number through a Go bolt and a shell bolt to a sink. Two files,
// with a byte for each number, say which have reached the sink and which were
// acked. They are mapped into memory, so a killed worker leaves them up to date.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

var (
	dir   = flag.String("dir", "", "the folder of the files arrived and acked, whose size is the count of numbers")
	pause = flag.Duration("pause", 0, "the time between two numbers")
	slow  = flag.Duration("slow", 0, "run a stateful topology in place of the shell bolt's, behind a bolt that takes so long")
)

const text = "风暴 😀"

func main() {
	flag.Parse()
	if *slow > 0 {
		worker.Main(throughWindows(*slow))
		return
	}
	t := topology.New().Set("topology.workers", 2).Set("topology.max.spout.pending", 2000).Set("topology.message.timeout.secs", 5)
	t.Spout("numbers", func() topology.Spout { return &numbers{} }).Emits("n")
	t.BoltFunc("go", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(0), topology.String(text))
		return nil
	}).From("numbers", topology.Fields("n")).Emits("n", "text").Parallelism(2)
	t.Bolt("shell", multilang.Bolt(flag.Arg(0), flag.Args()[1:]...)).From("go", topology.Shuffle()).Emits("n", "text").Parallelism(2)
	t.Bolt("sink", func() topology.Bolt { return &sink{} }).From("shell", topology.Fields("n")).Parallelism(2)
	worker.Main(t)
}

type marks struct{ bytes []byte }

func (m *marks) open(name string) error {
	f, err := os.OpenFile(filepath.Join(*dir, name), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		m.bytes, err = syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	}
	return errors.Join(err, f.Close())
}

func (m *marks) Close() error { return syscall.Munmap(m.bytes) }

// numbers emits each number that is not yet acked.
type numbers struct {
	marks
	next int
}

func (s *numbers) Open(*topology.Task) error { return s.open("acked") }

func (s *numbers) Next(_ context.Context, out *topology.SpoutCollector) error {
	time.Sleep(*pause)
	for s.next < len(s.bytes) && s.bytes[s.next] != 0 {
		s.next++
	}
	if s.next == len(s.bytes) {
		return topology.ErrEnd
	}
	n := topology.Int(s.next)
	s.next++
	out.Track(n).Emit(n)
	return nil
}

func (s *numbers) Ack(n topology.Value, _ *topology.SpoutCollector) error {
	s.bytes[n.Int()] = 1
	return nil
}

func (s *numbers) Fail(n topology.Value, out *topology.SpoutCollector) error {
	out.Track(n).Emit(n)
	return nil
}

type sink struct{ marks }

func (s *sink) Open(*topology.Task) error { return s.open("arrived") }

func (s *sink) Execute(in topology.Tuple, _ *topology.Collector) error {
	if got := in.Value(1).String(); got != text {
		return fmt.Errorf("the text arrived as %q", got)
	}
	s.bytes[in.Value(0).Int()] = 1
	return nil
}
