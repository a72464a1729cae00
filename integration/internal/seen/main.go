// Command seen keeps the numbers of a shell spout in keyed state, and rejects the negative ones. It sets no key of gale's.
//
//	seen COMMAND [ARG...]
package main

import (
	"errors"
	"os"

	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t := topology.New().Set("topology.workers", 2)
	t.Spout("queue", multilang.Spout(os.Args[1], os.Args[2:]...)).Emits("n")
	t.Bolt("seen", func() topology.Bolt { return &seen{} }).From("queue", topology.Fields("n")).Parallelism(2)
	worker.Main(t)
}

type seen struct{ numbers *topology.State[bool] }

func (s *seen) Open(task *topology.Task) error {
	s.numbers = topology.NewState[bool](task, "numbers")
	return nil
}

func (s *seen) Execute(in topology.Tuple, out *topology.Collector) error {
	if in.Value(0).Int() < 0 {
		out.Reject(in, errors.New("it is negative"))
		return nil
	}
	*s.numbers.At(in.Key()) = true
	return nil
}
