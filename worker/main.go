// Package worker runs a topology's tasks. [Main] is the main function of a Go topology,
// and [Run] runs one inside another program.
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

// Main runs t. What that means depends on who started the program:
//
//   - Started by hand or by gale local, it runs the whole topology in this process, until every
//     spout has ended or it is interrupted. Then it drains, closes every task, and returns.
//   - Started by gale submit, it describes the topology and exits.
//   - Started by a supervisor, it runs the tasks of its slot, and exits when it is stopped.
//   - Started by Apache Storm, it runs one task as a shell component.
//
// On an error it prints the cause and exits with status 1. With a nil topology,
// a supervisor's slot of shell components is run; gale itself does that.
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

// Run runs the whole topology in this process, for a program that embeds it. It returns when every
// spout has ended or ctx has, after it has drained the topology and closed every task. The error
// says what is wrong with the topology, or why the run has failed; the end of ctx is no error.
//
// Unlike [Main], it handles no signals, never exits, and cannot be the worker of a cluster.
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
	os.Exit(1)
}

var errNoTopology = errors.New("the topology is nil")
