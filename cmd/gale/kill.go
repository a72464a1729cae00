package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func killVerb() *cli.Command {
	return &cli.Command{
		Name:      "kill",
		Usage:     "stop topologies' spouts, wait, and remove the topologies",
		ArgsUsage: "NAME...",
		Flags: []cli.Flag{
			waitFlag(),
			&cli.BoolFlag{Name: "i", Aliases: []string{"ignore-errors"}, Usage: "go on after a name that fails"},
		},
		Before: wantArgs(1, -1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			wait, err := intFlag(c, "w", 0)
			if err != nil {
				return err
			}
			var failures error
			for _, name := range c.Args().Slice() {
				_, err := storm.KillTopologyWithOpts.Call(ctx, nimbus, storm.KillArgs{Name: name, Options: storm.KillOptions{WaitSecs: wait}})
				failures = errors.Join(failures, printTopologyOutcome(c, err, "Killed", name))
				if failures != nil && !c.Bool("i") {
					break
				}
			}
			return failures
		}),
	}
}
