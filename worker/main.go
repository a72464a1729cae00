// Package worker runs a topology's tasks. [Main] is the main function of every Go topology.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gale/gale/internal/blueprint"
	"github.com/gale/gale/internal/workerlink"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/host"
	"github.com/gale/gale/worker/internal/local"
)

// localGrace is how long a local run may take to drain and close.
const localGrace = 10 * time.Second

// Main runs t. What that means depends on who started the program:
//
//   - Started by hand, it runs the whole topology in this process, until every
//     spout has ended or it is interrupted. Then it drains, closes every task, and returns.
//   - Started by gale submit, it describes the topology and exits.
//   - Started by a supervisor, it runs the tasks of its slot, and exits when it is stopped.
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
	// A second interrupt does not wait for the drain.
	context.AfterFunc(ctx, stop)
	_, caller, _, _ := runtime.Caller(1)
	if err := runLocally(ctx, code, filepath.Dir(caller)); err != nil {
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
	described, err := code.Describe()
	if err != nil {
		return err
	}
	data, err := json.Marshal(described)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func runLocally(ctx context.Context, code *blueprint.Blueprint, sourceDir string) error {
	if code == nil {
		return errNoTopology
	}
	cluster, err := local.Start(code, local.Options{
		Name: "local", Workers: 1, ResourceDir: local.ResourceDir(sourceDir), Logger: slog.Default(),
	})
	if err != nil {
		return err
	}
	host.Poll(ctx, cluster.Finished)
	return cluster.Stop(localGrace)
}
