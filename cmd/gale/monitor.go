package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/client/watch"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/thrift"
)

func monitorVerb() *cli.Command {
	return &cli.Command{
		Name:      "monitor",
		Usage:     "print a component's throughput again and again, or list the components",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "i", Aliases: []string{"interval"}, Value: 4, Usage: "print a line each `SECONDS`"},
			&cli.StringFlag{Name: "m", Aliases: []string{"component"}, Usage: "watch `COMPONENT`"},
			&cli.StringFlag{Name: "s", Aliases: []string{"stream"}, Value: "default", Usage: "watch `STREAM`"},
			&cli.StringFlag{Name: "w", Aliases: []string{"watch"}, Value: "emitted", Usage: "count the `emitted|transferred` tuples"},
			jsonFlag(),
		},
		Before: wantArgs(1, 1),
		Action: withClient(monitor),
	}
}

func monitor(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	if _, err := intFlag(c, "i", 1); err != nil {
		return err
	}
	counter := c.String("w")
	if counter != "emitted" && counter != "transferred" {
		return fmt.Errorf("-w takes emitted or transferred, not %q", counter)
	}
	if c.String("m") == "" {
		return listComponents(ctx, c, nimbus)
	}
	header := "topology\tcomponent\tparallelism\tstream\ttime-diff ms\t" + counter + "\tthroughput (Kt/s)\n"
	return watch.Throughput{
		Topology: c.Args().First(), Component: c.String("m"), Stream: c.String("s"),
		Transferred: counter == "transferred", Interval: secondsFlag(c, "i"),
	}.Run(ctx, nimbus, func(s watch.Sample) error {
		text := header + fmt.Sprintf("%s\t%s\t%d\t%s\t%d\t%d\t%s\n",
			s.Topology, s.Component, s.Parallelism, s.Stream, s.Millis, s.Tuples, stormclient.JavaString(s.Throughput))
		header = ""
		return output(c, s, text)
	})
}

func listComponents(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	info, err := topologies.Info(ctx, nimbus, c.Args().First())
	if err != nil {
		return err
	}
	// Storm accepts these flags without -m, so they are no error.
	for _, name := range []string{"i", "s", "w"} {
		if c.IsSet(name) {
			console.Warn(c.App.ErrWriter, withDashes(name)+" has no effect without -m")
		}
	}
	const rule = "------------------"
	ids := topologies.ComponentIDs(info)
	lines := slices.Concat([]string{"Available components for " + info.Name + " :", rule}, ids, []string{rule, "Please use -m to specify one component\n"})
	return output(c, ids, strings.Join(lines, "\n"))
}
