package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/confcheck"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func rebalanceVerb() *cli.Command {
	return &cli.Command{
		Name:      "rebalance",
		Usage:     "pause a topology, and spread its tasks afresh",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			waitFlag(),
			workersFlag(),
			&cli.StringSliceFlag{Name: "e", Aliases: []string{"executor"}, Usage: "set a number of executors, as COMPONENT=COUNT"},
			&cli.StringFlag{Name: "r", Aliases: []string{"resources"}, Usage: "set resources by component, as `JSON`"},
			&cli.StringFlag{Name: "t", Aliases: []string{"topology-conf"}, Usage: "override the configuration, as `JSON`"},
		},
		Before: wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			options, err := rebalanceOptionsOf(c)
			if err != nil {
				return err
			}
			// The warnings need the workers' reports, so they come first: a rebalance without a wait stops the workers.
			name := c.Args().First()
			changes, _ := stormwire.ParseConf(options.TopologyConfOverrides) // Nimbus says what is wrong with it.
			console.Warn(c.App.ErrWriter, confcheck.IneffectiveChanges(ctx, nimbus, name, changes)...)
			console.Warn(c.App.ErrWriter, topologies.ExecutorWarnings(ctx, nimbus, name, options.NumExecutors)...)
			_, err = storm.Rebalance.Call(ctx, nimbus, storm.RebalanceArgs{Name: name, Options: options})
			return printTopologyOutcome(c, err, "Rebalancing", name)
		}),
	}
}

func rebalanceOptionsOf(c *cli.Context) (o storm.RebalanceOptions, err error) {
	o.WaitSecs, err = intFlag(c, "w", 0)
	if err != nil {
		return o, err
	}
	o.NumWorkers, err = intFlag(c, "n", 1)
	if err != nil {
		return o, err
	}
	if c.IsSet("e") {
		o.NumExecutors = map[string]int32{}
	}
	for _, pair := range c.StringSlice("e") {
		id, n, ok := parseComponentCount(pair)
		if !ok {
			return o, fmt.Errorf("-e takes COMPONENT=COUNT with a count from 1, not %q", pair)
		}
		o.NumExecutors[id] = n
	}
	if c.IsSet("r") {
		if err := json.Unmarshal([]byte(c.String("r")), &o.TopologyResourcesOverrides); err != nil {
			return o, fmt.Errorf(`-r takes JSON like {"COMPONENT": {"RESOURCE": 1}}: %w`, err)
		}
	}
	o.TopologyConfOverrides = c.String("t")
	return o, nil
}
