package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
)

func replayVerb() *cli.Command {
	return &cli.Command{
		Name:      "replay",
		Usage:     "run a period of a topology's input again, as a second topology that ends by itself",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "from", Required: true, Usage: "begin at `TIME`, such as 2026-01-31T12:00:00Z"},
			&cli.StringFlag{Name: "to", Required: true, Usage: "end before `TIME`"},
			&cli.DurationFlag{Name: "warm-up", DefaultText: "what the windows need", Usage: "also read `DURATION` before and after the period, such as 1h, for state that reaches so far"},
			&cli.BoolFlag{Name: "wait", Usage: "return when it has ended"},
		},
		Before: wantArgs(1, 1),
		Action: withClient(func(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
			from, fromErr := timeFlag(c, "from")
			to, toErr := timeFlag(c, "to")
			overrides, err := conf.ParseOptions(c.StringSlice(optionFlag))
			if err := errors.Join(fromErr, toErr, err); err != nil {
				return err
			}
			period := submit.Period{From: from, To: to}
			if c.IsSet("warm-up") {
				period.WarmUp = new(c.Duration("warm-up"))
			}
			name, err := submit.Replay(ctx, nimbus, c.Args().First(), period, overrides)
			if err = printTopologyOutcome(c, err, "Submitted", name); err != nil || !c.Bool("wait") {
				return err
			}
			return printTopologyOutcome(c, submit.AwaitEnd(ctx, nimbus, name), "Ended", name)
		}),
	}
}

func timeFlag(c *cli.Context, flag string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, c.String(flag))
	if err != nil {
		return t, fmt.Errorf("--%s takes a time with its zone, such as 2026-01-31T12:00:00Z or 2026-01-31T20:00:00+08:00, not %q", flag, c.String(flag))
	}
	return t, nil
}
