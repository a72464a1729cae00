package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/thrift"
)

func savepointVerb() *cli.Command {
	return &cli.Command{
		Name:      "savepoint",
		Usage:     "keep a checkpoint of a topology, and print where",
		ArgsUsage: "NAME",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "stop", Usage: "commit nothing after it, and kill the topology"}, jsonFlag()},
		Before:    wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			location, err := checkpoints.TakeSavepoint(ctx, nimbus, c.Args().First(), c.Bool("stop"), c.App.ErrWriter)
			if err != nil {
				return err
			}
			return output(c, map[string]string{"savepoint": location}, location+"\n")
		}),
	}
}
