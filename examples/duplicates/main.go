// Duplicates finds files with the same content. It shows a cycle in a topology, a bolt that works on goroutines of
// its own, and a custom metric.
//
//	go run ./examples/duplicates DIRECTORY...
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t := duplicates(os.Args[1:])
	t.BoltFunc("print", func(in topology.Tuple, _ *topology.Collector) error {
		_, err := fmt.Printf("%s = %s\n", in.Field("path"), in.Field("twin"))
		return err
	}).From("match", topology.Global())
	worker.Main(t)
}

func duplicates(dirs []string) *topology.Topology {
	t := topology.New()
	t.Spout("roots", func() topology.Spout { return &roots{left: dirs} }).Emits("path")
	t.BoltFunc("walk", walk).Parallelism(2).
		From("roots", topology.Shuffle()).
		FromStream("walk", "folders", topology.Shuffle()).
		Stream("folders", "path").Emits("path")
	t.Bolt("digest", func() topology.Bolt { return &digest{} }).
		From("walk", topology.LocalFirst()).Emits("sum", "path")
	t.Bolt("match", func() topology.Bolt { return match{} }).Parallelism(2).
		From("digest", topology.Fields("sum")).Emits("path", "twin")
	return t
}

// roots emits each directory to search as one tracked tuple. Everything that is found below the directory is anchored
// to that tuple, so it is acked only when the whole directory is done.
type roots struct{ left []string }

func (r *roots) Next(_ context.Context, out *topology.SpoutCollector) error {
	if len(r.left) == 0 {
		return topology.ErrEnd
	}
	path := topology.String(r.left[0])
	r.left = r.left[1:]
	out.Track(path).Emit(path)
	return nil
}

// walk lists one directory. It emits files on the default stream, and subdirectories on the stream "folders". The
// bolt subscribes to that stream itself, and this cycle takes the place of recursion.
func walk(in topology.Tuple, out *topology.Collector) error {
	dir := in.Field("path").String()
	out.ResetTimeout(in) // A large tree may take longer than the message time-out, so each step restarts it.
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := topology.String(filepath.Join(dir, entry.Name()))
		if entry.IsDir() {
			out.Stream("folders").Emit(path)
		} else if entry.Type().IsRegular() {
			out.Emit(path)
		}
	}
	return err
}

// match maps each checksum to the first path that had it. The fields grouping on "sum" sends equal checksums to the
// same task, so each task can have a map of its own.
type match map[string]topology.Value

func (m match) Execute(in topology.Tuple, out *topology.Collector) error {
	sum, path := in.Field("sum").String(), in.Field("path")
	if twin, seen := m[sum]; !seen {
		m[sum] = path
	} else if !twin.Equal(path) {
		out.Emit(path, twin)
	}
	return nil
}
