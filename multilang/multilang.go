// Package multilang runs spouts and bolts that are written in other languages, as Storm's ShellSpout and ShellBolt
// do.
//
// Each task starts a child process in the topology's resources directory, and talks to it in Storm's multilang
// protocol over its standard input and output. Scripts that run on Storm, with storm.py, pystorm or another library,
// run unchanged:
//
//	t.Bolt("split", multilang.Bolt("python3", "split.py")).
//		From("lines", topology.Shuffle()).
//		Emits("word")
//
// The topology declares the component's streams and fields, as it does for Go code. Messages are JSON, or MessagePack
// if topology.multilang.serializer says so. What the child writes to stderr goes to the worker's log.
//
// A child that exits, or that owes an answer for longer than topology.subprocess.timeout.secs, crashes its task. The
// task then starts a new child after a pause.
package multilang

import (
	"slices"

	"github.com/gale/gale/internal/multilang/managed"
	"github.com/gale/gale/internal/multilang/shell"
	"github.com/gale/gale/topology"
)

// Bolt returns the constructor of a bolt that runs command, for [topology.Topology.Bolt]. The child acks or fails
// each input itself. The arguments go to the command as they are, and through no shell.
func Bolt(command string, args ...string) func() topology.Bolt {
	argv := slices.Concat([]string{command}, args)
	return func() topology.Bolt { return shell.NewBolt(argv) }
}

// ManagedBolt is [Bolt] for a child that keeps its state in the topology's checkpoints, as a pystorm bolt does that
// uses gale.State.
func ManagedBolt(command string, args ...string) func() topology.Bolt {
	argv := slices.Concat([]string{command}, args)
	return func() topology.Bolt { return managed.NewBolt(argv) }
}

// Spout returns the constructor of a spout that runs command, for [topology.Topology.Spout]. The arguments go to the
// command as they are, and through no shell.
func Spout(command string, args ...string) func() topology.Spout {
	argv := slices.Concat([]string{command}, args)
	return func() topology.Spout { return shell.NewSpout(argv) }
}
