package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/liveview"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift"
)

func init() { register(topVerb) }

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
	_, badInterval := count(c, "i", 1)
	if _, err := count(c, "n", 1); cmp.Or(badInterval, err) != nil {
		return cmp.Or(badInterval, err)
	}
	names, watch := c.Args().Slice(), metrics.Poller{Reader: metrics.Reader{Nimbus: nimbus}}
	// The first rates are those since each worker's start, so they are not shown.
	_, readings, err := watch.Poll(ctx, names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.ContainsFunc(readings, func(r metrics.TopologyMetrics) bool { return r.Name == name }) {
			return fmt.Errorf("%s is not alive; see gale list", name)
		}
	}
	screen := liveview.NewScreen(c.App.Writer, c.App.ErrWriter)
	for shown := 0; shown < c.Int("n") || !c.IsSet("n"); shown++ {
		backoff.Sleep(ctx, time.Duration(c.Int("i"))*time.Second)
		cluster, readings, err := watch.Poll(ctx, names...)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !c.IsSet("n"):
			_, err = fmt.Fprintln(screen, "gale:", err)
		case err != nil:
		case c.Bool("json"):
			err = printJSON(c, append([]metrics.TopologyMetrics{}, readings...))
		default:
			err = screen.Replace(liveview.Top(cluster, readings, len(names) > 0, time.Now()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
