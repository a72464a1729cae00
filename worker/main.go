// Package worker runs a topology's tasks. [Main] is the main function of every Go topology.
package worker

import (
	"context"
	"encoding/json"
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
	if component, ok := takeEnv(workerlink.GuestEnv); ok {
		exit(runAsGuest(ctx, code, component))
	}
	// A second interrupt does not wait for the drain.
	context.AfterFunc(ctx, stop)
	var err error
	if _, ok := takeEnv(workerlink.LocalEnv); ok {
		err = runForClient(ctx, code)
	} else {
		_, caller, _, _ := runtime.Caller(1)
		err = runLocally(ctx, code, workerlink.LocalRun{Name: "local", ResourceDir: local.ResourceDir(filepath.Dir(caller))})
	}
	if err != nil {
		exit(err)
	}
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

var errNoTopology = errors.New("worker.Main was given no topology")

func describe(code *blueprint.Blueprint, path string) error {
	if code == nil {
		return errNoTopology
	}
	described, err := code.DescribeForSubmit()
	if err != nil {
		return err
	}
	data, err := json.Marshal(described)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
