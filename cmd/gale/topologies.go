package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/confcheck"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func init() {
	register(listVerb, killVerb, activateVerb, deactivateVerb, rebalanceVerb, getErrorsVerb)
}

func listVerb() *cli.Command {
	return &cli.Command{
		Name:   "list",
		Usage:  "list the topologies",
		Flags:  []cli.Flag{jsonFlag()},
		Before: wantArgs(0, 0),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			topologies, err := storm.GetTopologySummaries.Call(ctx, nimbus, thrift.Void{})
			if err != nil {
				return err
			}
			// Scripts read Storm's columns.
			const row = "%-20v %-10v %-10v %-12v %-12v %-20v %-20v\n"
			table := fmt.Sprintf(row, "Topology_name", "Status", "Num_tasks", "Num_workers", "Uptime_secs", "Topology_Id", "Owner") +
				strings.Repeat("-", 104) + "\n"
			listed, notes := []listedTopology{}, ""
			for _, t := range topologies {
				listed = append(listed, listedTopology{t.Name, t.Status, t.NumTasks, t.NumWorkers, t.UptimeSecs, t.ID, t.Owner, t.SchedStatus})
				if t.SchedStatus != "" {
					notes += fmt.Sprintf("%s: %s\n", t.Name, t.SchedStatus)
				}
				table += fmt.Sprintf(row, t.Name, t.Status, t.NumTasks, t.NumWorkers, t.UptimeSecs, t.ID, t.Owner)
			}
			if len(topologies) == 0 {
				table = "No topologies running.\n"
			}
			defer fmt.Fprint(c.App.ErrWriter, notes)
			return output(c, listed, table)
		}),
	}
}

type listedTopology struct {
	Name        string `json:"name"`
	Status      string `json:"status"`
	Tasks       int32  `json:"tasks"`
	Workers     int32  `json:"workers"`
	UptimeSecs  int32  `json:"uptimeSecs"`
	ID          string `json:"id"`
	Owner       string `json:"owner"`
	SchedStatus string `json:"schedStatus"`
}

func getErrorsVerb() *cli.Command {
	return &cli.Command{
		Name:      "get-errors",
		Usage:     "print the latest error of each component, as JSON",
		ArgsUsage: "NAME",
		Flags:     []cli.Flag{jsonFlag()},
		Before:    wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			name := c.Args().First()
			info, err := storm.GetTopologyInfoByNameWithOpts.Call(ctx, nimbus, storm.InfoByNameArgs{Name: name, Options: storm.GetInfoOptions{NumErrChoice: storm.OneError}})
			if _, gone := errors.AsType[*storm.NotAliveException](err); gone {
				return printJSON(c, map[string]string{"Failure": "No topologies running with name " + name})
			} else if err != nil {
				return err
			}
			latest := map[string]string{}
			for component, reports := range info.Errors {
				if len(reports) > 0 {
					latest[component] = reports[0].Error
				}
			}
			return printJSON(c, map[string]any{"Topology Name": info.Name, "Comp-Errors": latest})
		}),
	}
}

func waitFlag() cli.Flag {
	return &cli.IntFlag{
		Name:        "w",
		Aliases:     []string{"wait", "wait-time-secs"},
		Usage:       "let tuples drain for `SECONDS`",
		DefaultText: conf.TopologyMessageTimeoutSecs.Name,
	}
}

// intFlag returns a flag's number, or nil if the flag is not given.
func intFlag(c *cli.Context, flag string, minArgs int) (*int32, error) {
	if !c.IsSet(flag) {
		return nil, nil
	}
	if n := c.Int(flag); n < minArgs || n > math.MaxInt32 {
		return nil, fmt.Errorf("-%s takes a number from %d to %d, not %d", flag, minArgs, math.MaxInt32, n)
	}
	return new(int32(c.Int(flag))), nil
}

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

func activateVerb() *cli.Command {
	return activationVerb("activate", "let a topology's spouts emit", "Activated", storm.Activate)
}

func deactivateVerb() *cli.Command {
	return activationVerb("deactivate", "pause a topology's spouts", "Deactivated", storm.Deactivate)
}

func activationVerb(verb, usage, outcome string, method thrift.Method[storm.NameArgs, thrift.Void]) *cli.Command {
	return &cli.Command{
		Name:      verb,
		Usage:     usage,
		ArgsUsage: "NAME",
		Before:    wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			_, err := method.Call(ctx, nimbus, storm.NameArgs{Name: c.Args().First()})
			return printTopologyOutcome(c, err, outcome, c.Args().First())
		}),
	}
}

func workersFlag() cli.Flag {
	return &cli.IntFlag{Name: "n", Aliases: []string{"num-workers"}, Usage: "use `COUNT` workers", DefaultText: "as before"}
}

// parseComponentCount reads COMPONENT=COUNT.
func parseComponentCount(pair string) (id string, count int32, ok bool) {
	split := strings.LastIndexByte(pair, '=')
	n, err := strconv.ParseInt(pair[split+1:], 10, 32)
	return pair[:max(split, 0)], int32(n), split > 0 && err == nil && n > 0
}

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
			// A rebalance without a wait stops the workers, which these warnings go by.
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

// secondsFlag returns the duration of a flag that counts seconds.
func secondsFlag(c *cli.Context, flag string) time.Duration {
	return time.Duration(c.Int(flag)) * time.Second
}
