package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/liveview"
	"github.com/gale/gale/internal/client/watch"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func topVerb() *cli.Command {
	return &cli.Command{
		Name:      "top",
		Usage:     "show the topologies' rates live, or those of their components",
		ArgsUsage: "[NAME]...",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "i", Aliases: []string{"interval"}, Value: 2, Usage: "update each `SECONDS`"},
			&cli.IntFlag{Name: "n", Aliases: []string{"count"}, Usage: "stop after `COUNT` updates"},
			jsonFlag(),
		},
		Action: withNimbus(top),
	}
}

func top(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	_, intervalErr := intFlag(c, "i", 1)
	_, pollsErr := intFlag(c, "n", 1)
	if err := cmp.Or(intervalErr, pollsErr); err != nil {
		return err
	}
	screen := liveview.NewScreen(c.App.Writer, c.App.ErrWriter)
	return watch.Rates{
		Names: c.Args().Slice(), Interval: secondsFlag(c, "i"), Polls: c.Int("n"),
		Show: func(cluster storm.ClusterSummary, readings []metrics.TopologyMetrics) error {
			if c.Bool("json") {
				return printJSON(c, append([]metrics.TopologyMetrics{}, readings...))
			}
			return screen.Replace(liveview.FormatTop(cluster, readings, c.Args().Present(), time.Now()))
		},
		ShowError: func(pollErr error) error {
			_, err := fmt.Fprintln(screen, "gale:", pollErr)
			return err
		},
	}.Run(ctx, nimbus)
}
