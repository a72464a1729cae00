package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
)

func scaleVerb() *cli.Command {
	return &cli.Command{
		Name:      "scale",
		Usage:     "pause a topology on native workers, and start it again with other numbers of tasks",
		ArgsUsage: "NAME [COMPONENT=TASKS]...",
		Flags:     []cli.Flag{waitFlag(), workersFlag()},
		Before:    wantArgs(1, -1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			options, err := scaleOptionsOf(c)
			if err != nil {
				return err
			}
			name := c.Args().First()
			return printTopologyOutcome(c, topologies.Scale(ctx, nimbus, name, options), "Scaling", name)
		}),
	}
}

func scaleOptionsOf(c *cli.Context) (o topologies.ScaleOptions, err error) {
	o.Tasks = map[string]int{}
	for _, pair := range c.Args().Tail() {
		id, n, ok := parseComponentCount(pair)
		if !ok || n > model.MaxTasks {
			return o, fmt.Errorf("want COMPONENT=TASKS with a number from 1 to %d, not %q", model.MaxTasks, pair)
		}
		o.Tasks[id] = int(n)
	}
	if len(o.Tasks) == 0 && !c.IsSet("n") {
		return o, errors.New("nothing is to change: give COMPONENT=TASKS, or -n")
	}
	o.WaitSecs, err = intFlag(c, "w", 0)
	if err != nil {
		return o, err
	}
	o.Workers, err = intFlag(c, "n", 1)
	return o, err
}
