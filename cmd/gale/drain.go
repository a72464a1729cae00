package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

func drainVerb() *cli.Command {
	return &cli.Command{
		Name:      "drain",
		Usage:     "move the workers off a host, and keep new ones away",
		ArgsUsage: "HOST",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "undo", Usage: "let the host take workers again, also if it is blacklisted"}},
		Before:    wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			host, err := gale.Drain.Call(ctx, nimbus, gale.DrainArgs{Host: c.Args().First(), Undo: c.Bool("undo")})
			if c.Bool("undo") {
				return printOutcome(c, err, "%s takes workers again; gale rebalance moves running ones there", host.Name)
			}
			if err == nil && host.Workers > 0 {
				return fmt.Errorf("%s takes no new workers, but still has those of %s; they move once they can, and gale list says why not yet",
					host.Name, strings.Join(host.Topologies, ", "))
			}
			return printOutcome(c, err, "Drained host: %s", host.Name)
		}),
	}
}
