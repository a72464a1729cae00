package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/workerdebug"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func debugVerb() *cli.Command {
	return &cli.Command{
		Name:      "debug",
		Usage:     "sample a topology's tuples into each worker's " + artifacts.Events,
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "m", Aliases: []string{"component"}, Usage: "sample only what `COMPONENT` emits"},
			&cli.Float64Flag{Name: "p", Aliases: []string{"percent"}, Value: 10, Usage: "sample `PERCENT` of the tuples; 0 ends it"},
			&cli.BoolFlag{Name: "show", Usage: "change nothing, and only print what is sampled"},
			jsonFlag(),
		},
		Before: wantArgs(1, 1),
		Action: withNimbus(setSampling),
	}
}

func setSampling(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	name, percent := c.Args().First(), c.Float64("p")
	switch {
	case !(percent >= 0 && percent <= 100):
		return fmt.Errorf("-p takes a number from 0 to 100, not %v", percent)
	case c.Bool("show") && (c.IsSet("p") || c.IsSet("m")):
		return errors.New("--show changes nothing; leave out -p and -m, or leave out --show")
	case !c.Bool("show"):
		_, err := storm.Debug.Call(ctx, nimbus, storm.DebugArgs{Name: name, Component: c.String("m"), Enable: percent > 0, SamplingPercentage: percent})
		if err != nil {
			return err
		}
	}
	info, err := topologies.Info(ctx, nimbus, name)
	if err != nil {
		return err
	}
	sampling, text := workerdebug.Sampling(info), ""
	for _, component := range slices.Sorted(maps.Keys(sampling)) {
		text += fmt.Sprintf("Sampling %v%% of %s in topology: %s\n", sampling[component], console.Printable(component), name)
	}
	if len(info.Executors) == 0 {
		text = "No worker runs that could sample topology: " + name + "\n"
	}
	return output(c, sampling, cmp.Or(text, "Sampling nothing in topology: "+name+"\n"))
}
