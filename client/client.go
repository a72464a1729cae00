// Package client submits a topology from the program that declares it, as Storm's StormSubmitter does.
//
// Most programs call worker.Main instead, and leave that to gale submit, which also builds for other platforms.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

// Options adjust a submit. The zero value submits to the cluster that the gale command would.
type Options struct {
	// ConfigFile is read in place of storm.yaml, as with --config.
	ConfigFile string
	// Conf overrides that file and the topology's configuration, as -c does.
	Conf map[string]any
	// Args are the arguments with which the workers run this program. If nil, they get the program's own.
	Args []string
	// Resources is the directory of the scripts and files that the workers need. If empty, there are none.
	Resources string
	// Inactive starts the topology with its spouts paused.
	Inactive bool
	// Output gets warnings. If nil, they go to standard error.
	Output io.Writer
}

// Submit uploads this program's binary to the cluster, and starts t there under a name.
//
// The workers run the same binary with [Options.Args], and it must then reach Submit or worker.Main
// with the same topology. In a worker, Submit runs the tasks and never returns. So all that the
// program does before the call is also done in each worker, and once more on this host, where Submit
// checks that the arguments lead to t. A program that submits several topologies gives each its own Args.
//
// Build the program with CGO_ENABLED=0, unless the cluster's hosts have the same C libraries as this one.
func Submit(ctx context.Context, name string, t *topology.Topology, opts Options) error {
	if t == nil {
		return errors.New("the topology is nil")
	}
	if workerlink.HasRole() {
		worker.Main(t)
		os.Exit(0)
	}
	if opts.Output == nil {
		opts.Output = os.Stderr
	}
	overrides, err := conf.Check(opts.Conf)
	if err != nil {
		return err
	}
	cfg, err := conf.Load(conf.Sources{File: opts.ConfigFile, Client: true})
	if err != nil {
		return err
	}
	packed, err := pack(ctx, t, opts)
	if err != nil {
		return err
	}
	defer packed.Close()
	nimbus := nimbusclient.New(conf.Merge(cfg, overrides))
	defer nimbus.Close()
	platforms, err := submit.Platforms(ctx, nimbus)
	if err != nil {
		return err
	}
	if !slices.Contains(platforms, submit.LocalPlatform) {
		return fmt.Errorf("this program is built for %s, and the supervisors run %s; use gale submit, which builds for them",
			submit.LocalPlatform, strings.Join(platforms, " and "))
	}
	packed.Inactive = opts.Inactive
	return packed.Submit(ctx, nimbus, name, overrides, opts.Output)
}

// pack returns a jar with this program's binary. It runs the binary once with the workers' arguments, and fails
// unless that run declares the same topology as t.
func pack(ctx context.Context, t *topology.Topology, opts Options) (*submit.PackedTopology, error) {
	declared, err := (*blueprint.Blueprint)(t).DescribeForSubmit()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if opts.Resources != "" {
		if info, err := os.Stat(opts.Resources); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("Options.Resources: %s is no directory", opts.Resources)
		}
	}
	// The output of that run is shown only if it fails.
	var printed strings.Builder
	program := submit.Program{Package: self, Args: opts.Args, Output: &printed}
	if opts.Args == nil {
		program.Args = os.Args[1:]
	}
	packed, err := program.PackExecutable(ctx, opts.Resources)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, printed.String())
	}
	if !declared.Equal(&packed.Description) {
		err := fmt.Errorf("with the arguments %q this program declares another topology; set Options.Args to those that lead to this one", program.Args)
		return nil, errors.Join(err, packed.Close())
	}
	return packed, nil
}
