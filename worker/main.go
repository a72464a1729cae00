// Package worker runs a topology that was built with package topology.
//
// [Main] is the usual main function of a Go topology. With it, one program runs the topology on a developer's
// machine, describes it to gale submit, and serves as each worker on a cluster:
//
//	func main() {
//		t := topology.New()
//		// Add spouts and bolts.
//		worker.Main(t)
//	}
//
// [Run] runs a topology inside a larger program. Package workertest runs one in a test.
package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
)

// Main runs t. What that means depends on who has started the program:
//
//   - Started by hand or by gale local, it runs the whole topology in this process, until every spout has returned
//     [topology.ErrEnd] or the process gets SIGINT or SIGTERM. It then finishes the tuples in flight, closes every
//     task, and returns. A second signal ends the process at once.
//   - Started by gale submit, it describes the topology and exits.
//   - Started by a supervisor, it runs the tasks of its slot, and exits when it is stopped.
//   - Started by Apache Storm, it runs one task as a shell component.
//
// So the code before Main runs in each of these processes, and must build the same topology every time. Open
// connections in a component's Open method, and not before Main.
//
// On an error, Main prints the cause and exits with status 1. With a nil topology it runs a supervisor's slot of
// shell components, which is how gale itself serves as a worker.
func Main(t *topology.Topology) {
	code := (*blueprint.Blueprint)(t)
	if path := os.Getenv(workerlink.DescribeEnv); path != "" {
		exit(describe(code, path))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if path := os.Getenv(workerlink.SpecEnv); path != "" {
		exit(runSlot(ctx, code, path))
	}
	if component, ok := takeEnv(workerlink.ComponentEnv); ok {
		exit(runAsShellChild(ctx, code, component))
	}
	// A second interrupt does not wait for the drain.
	context.AfterFunc(ctx, stop)
	var err error
	if _, ok := takeEnv(workerlink.LocalEnv); ok {
		err = runForClient(ctx, code)
	} else {
		err = runLocally(ctx, code, runOfCaller())
	}
	if err != nil {
		exit(err)
	}
}

// Run runs the whole topology in this process, for a program that embeds it. It ends when every spout has returned
// [topology.ErrEnd] or ctx is done, and returns once it has finished the tuples in flight and closed every task. The
// error says what is wrong with the topology, or why the run has failed. That includes a task whose Open was still
// failing at the end, or whose Close has failed. The end of ctx is no error.
//
// Unlike [Main], Run handles no signals, never exits the process, and cannot serve as the worker of a cluster.
func Run(ctx context.Context, t *topology.Topology) error {
	return runLocally(ctx, (*blueprint.Blueprint)(t), runOfCaller())
}

// runOfCaller looks for the resources beside the source file that has called Main or Run.
func runOfCaller() workerlink.LocalRun {
	_, caller, _, _ := runtime.Caller(2)
	return workerlink.LocalRun{Name: "local", ResourceDir: local.ResourceDir(filepath.Dir(caller))}
}

func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, "gale:", err)
	if errors.As(err, new(replacedError)) {
		os.Exit(workerlink.ExitReplaced)
	}
	if errors.Is(err, errInvalidTopology) {
		os.Exit(workerlink.ExitInvalidTopology)
	}
	os.Exit(1)
}

var errNoTopology = errors.New("the topology is nil")
