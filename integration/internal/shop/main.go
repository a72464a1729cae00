// Command shop is a topology with something to show on each page of the UI.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

var (
	rate    = flag.Int("rate", 200, "orders a second")
	outage  = flag.String("outage", "", "a file that makes the store fail while it exists")
	note    = flag.String("note", "open for orders", "a text to log, report and emit")
	more    = flag.Int("more", 0, "add this many bolts, whose names end in the note")
	exactly = flag.Bool("exactly-once", false, "take checkpoints")
)

func main() {
	flag.Parse()
	t := topology.New().Set("topology.workers", 2).Set("topology.max.spout.pending", 20_000).Set("shop.db.password", "hunter2")
	if *exactly {
		t.ExactlyOnce()
	}
	t.Spout("orders", func() topology.Spout { return &orders{} }).Emits("customer", "note").Watermarks(2 * time.Second)
	t.BoltFunc("parse", relay).From("orders", topology.Shuffle()).Emits("customer", "note").Parallelism(2)
	t.BoltFunc("score", score).From("parse", topology.Fields("customer")).Emits("customer", "note").Parallelism(4)
	t.Bolt("revenue", topology.Windowed(topology.EventTime.Tumbling(time.Second), topology.Aggregate[struct{}]{Emit: total})).
		From("parse", topology.Fields("customer")).Emits("customer", "note").Parallelism(2)
	t.Bolt("store", func() topology.Bolt { return &store{} }).From("score", topology.Shuffle()).From("revenue", topology.Shuffle()).Parallelism(2)
	if flag.NArg() > 0 {
		t.Bolt("shell", multilang.Bolt(flag.Arg(0), flag.Args()[1:]...)).From("orders", topology.Shuffle())
	}
	name := func(i int) string { return fmt.Sprint(i, " ", *note) }
	for i := range *more {
		source := "orders"
		if i >= 3 {
			source = name(i/3 - 1)
		}
		t.BoltFunc(name(i), relay).From(source, topology.Shuffle()).Emits("customer", "note")
	}
	worker.Main(t)
}

func relay(in topology.Tuple, out *topology.Collector) error {
	out.Emit(in.Value(0), in.Value(1))
	return nil
}

// score takes as long on any machine, so that a short profile has samples of it.
func score(in topology.Tuple, out *topology.Collector) error {
	var sum [sha256.Size]byte
	for begun := time.Now(); time.Since(begun) < 500*time.Microsecond; {
		for range 50 {
			sum = sha256.Sum256(sum[:])
		}
	}
	return relay(in, out)
}

func total(w topology.Window, _ struct{}, out *topology.Collector) error {
	out.Emit(w.Key.Value(0), topology.Int64(w.Count))
	return nil
}

// orders gives half of its orders to one customer, and always reports a lag of 1,234.
type orders struct {
	task *topology.Task
	next int64
}

func (o *orders) Open(task *topology.Task) error {
	o.task = task
	return nil
}

func (o *orders) Next(_ context.Context, out *topology.SpoutCollector) error {
	const perSecond = 50
	time.Sleep(time.Second / perSecond)
	for range max(*rate/perSecond, 1) {
		o.next++
		out.SetTime(time.Now())
		out.Track(topology.Int64(o.next)).Emit(topology.String(fmt.Sprint("customer-", rand.IntN(2)*rand.IntN(100))), topology.String(*note))
	}
	o.task.ReportPartitions(topology.Partition{Name: "orders/0", Done: o.next, End: o.next + 1234})
	return nil
}

func (o *orders) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"orders": topology.Int64(o.next)}, nil
}

func (o *orders) Resume(map[string]topology.Value) error { return nil }

type store struct {
	task   *topology.Task
	logged time.Time
}

func (s *store) Open(task *topology.Task) error {
	s.task = task
	task.ReportError(errors.New(*note))
	return nil
}

func (s *store) Execute(topology.Tuple, *topology.Collector) error {
	if time.Since(s.logged) > time.Second {
		s.logged = time.Now()
		s.task.Logger().Info(*note, "at", s.logged.UnixMilli())
	}
	if _, err := os.Stat(*outage); err == nil {
		return errors.New("the store is away")
	}
	s.task.Metric("stored").Add(1)
	return nil
}
