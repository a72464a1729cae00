package main

import (
	"context"
	"errors"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/client/deadletters"
	"github.com/gale/gale/internal/thrift"
)

func init() { register(savepointVerb, stateVerb, deadLettersVerb) }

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

func deadLettersVerb() *cli.Command {
	return &cli.Command{
		Name:        "dead-letters",
		Usage:       "list or export the records that a topology could not work off",
		ArgsUsage:   "NAME",
		Description: "NAME is a topology's, running or killed, or else the folder that a local run has named.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "export all, as lines of JSON"},
			&cli.BoolFlag{Name: "delete", Usage: "remove those that were exported"},
			&cli.UintFlag{Name: "limit", Value: 20, Usage: "list the newest `N`"},
		},
		Before: wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			if c.Bool("delete") && !c.Bool("json") {
				return errors.New("--delete removes what --json has exported, so give both; to discard them, send the output to /dev/null")
			}
			if c.Bool("json") {
				if err := refuseFlags(c, "with --json, which exports all", "limit"); err != nil {
					return err
				}
			}
			letters, err := deadletters.Read(ctx, nimbus, c.Args().First())
			if err != nil {
				return err
			} else if !c.Bool("json") {
				return deadletters.List(letters, max(int(min(c.Uint("limit"), math.MaxInt32)), 1), c.App.Writer)
			}
			if err := deadletters.Export(letters, c.App.Writer); err != nil || !c.Bool("delete") {
				return err
			}
			return letters.Delete(ctx)
		}),
	}
}
