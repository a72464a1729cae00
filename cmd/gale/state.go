package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/thrift"
)

func stateVerb() *cli.Command {
	const help = "SOURCE is a topology's name, a savepoint, or a topology's folder of checkpoints."
	return &cli.Command{
		Name:  "state",
		Usage: "look into checkpoints and savepoints",
		Subcommands: []*cli.Command{{
			Name: "list", Usage: "list the checkpoints, and what each holds", ArgsUsage: "SOURCE", Description: help,
			Flags:  []cli.Flag{jsonFlag()},
			Before: wantArgs(1, 1),
			Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
				log, err := checkpoints.Find(ctx, nimbus, c.Args().First())
				if err != nil {
					return err
				}
				rows, err := checkpoints.List(ctx, log)
				if err != nil {
					return err
				}
				return output(c, rows, checkpoints.FormatTable(rows))
			}),
		}, {
			Name: "dump", Usage: "print a checkpoint's keys, positions and transactions, as lines of JSON", Description: help,
			ArgsUsage: "SOURCE [COMPONENT [STATE]]",
			Flags:     []cli.Flag{&cli.Int64Flag{Name: "checkpoint", Usage: "dump the checkpoint with this `NUMBER`", DefaultText: "the last"}, jsonFlag()},
			Before:    wantArgs(1, 3),
			Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
				log, err := checkpoints.Find(ctx, nimbus, c.Args().First())
				if err != nil {
					return err
				}
				return checkpoints.Dump(ctx, log, checkpoints.Selection{Checkpoint: c.Int64("checkpoint"), Component: c.Args().Get(1), State: c.Args().Get(2)}, c.App.Writer)
			}),
		}, {
			Name: "remove", Usage: "delete a savepoint", ArgsUsage: "SAVEPOINT",
			Flags:  []cli.Flag{jsonFlag()},
			Before: wantArgs(1, 1),
			Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
				return printOutcome(c, checkpoints.RemoveSavepoint(ctx, nimbus, c.Args().First()), "Removed savepoint: %s", c.Args().First())
			}),
		}},
	}
}
