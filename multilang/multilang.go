// Package multilang runs spouts and bolts that are written in other languages.
//
// Each task starts a child process in the topology's resources folder, and
// talks to it in Storm's multilang protocol. Scripts that run on Storm, with
// storm.py, pystorm or another library, run unchanged:
//
//	t.Bolt("split", multilang.Bolt("python3", "split.py")).
//		From("lines", topology.Shuffle()).
//		Emits("word")
//
// A child that ends or hangs crashes its task, which starts a new one.
package multilang

import (
	"slices"

	"github.com/gale/gale/multilang/internal/shell"
	"github.com/gale/gale/topology"
)

// Bolt returns the constructor of a bolt that runs command. No shell sees the arguments.
func Bolt(command string, args ...string) func() topology.Bolt {
	argv := slices.Concat([]string{command}, args)
	return func() topology.Bolt { return shell.NewBolt(argv) }
}

// Spout returns the constructor of a spout that runs command. No shell sees the arguments.
func Spout(command string, args ...string) func() topology.Spout {
	argv := slices.Concat([]string{command}, args)
	return func() topology.Spout { return shell.NewSpout(argv) }
}
