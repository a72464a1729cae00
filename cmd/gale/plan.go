package main

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/observe/advice/collect"
	"github.com/gale/gale/internal/thrift"
)

func planVerb() *cli.Command {
	return &cli.Command{
		Name:        "plan",
		Usage:       "give the tasks and workers for a rate",
		ArgsUsage:   "NAME | SOURCE [program arguments]",
		Description: "A running topology is measured. Anything with a slash or a dot is a source that has not run. " + sourceHelp,
		Flags: sourceFlags(watchFlag(), jsonFlag(),
			&cli.Float64Flag{Name: "rate", Required: true, Usage: "plan for `TUPLES` a second from all spouts together", DefaultText: "none"}),
		Before: wantArgs(1, -1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			rate := c.Float64("rate")
			if !(rate > 0) || math.IsInf(rate, 0) {
				return fmt.Errorf("--rate takes a number above 0, not %v", rate)
			}
			snapshot, err := metricsToPlanFrom(ctx, c, nimbus)
			if err != nil {
				return err
			}
			size := advice.PlanFor(snapshot, rate)
			return output(c, size, size.String())
		}),
	}
}

// isSourcePath tells a source from the name of a running topology, which can have neither a slash nor a dot.
func isSourcePath(arg string) bool { return strings.ContainsAny(arg, "./") }

// metricsToPlanFrom measures a running topology. For a source that has not run, it returns only the declared graph.
func metricsToPlanFrom(ctx context.Context, c *cli.Context, nimbus thrift.Caller) (*advice.Snapshot, error) {
	if name := c.Args().First(); !isSourcePath(name) {
		if c.NArg() > 1 {
			return nil, fmt.Errorf("a running topology takes no arguments such as %q", c.Args().Get(1))
		}
		if err := refuseFlags(c, "on a running topology", sourceFlagNames...); err != nil {
			return nil, err
		}
		return collect.Snapshot(ctx, nimbus, name, c.Duration("watch"))
	}
	if err := refuseFlags(c, "on a source, which has not run", "watch"); err != nil {
		return nil, err
	}
	packed, err := sourceOf(c, c.Args().Tail()).Pack(ctx, []string{submit.LocalPlatform})
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	return advice.NewSnapshot(packed.Name, &packed.Topology, packed.Conf), nil
}
