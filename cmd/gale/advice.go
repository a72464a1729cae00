package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/observe/advice/collect"
	"github.com/gale/gale/internal/thrift"
)

func init() { register(doctorVerb, planVerb, scaleVerb) }

func watchFlag() cli.Flag {
	return &cli.DurationFlag{Name: "watch", Value: 10 * time.Second, Usage: "measure for `TIME`", Action: func(_ *cli.Context, d time.Duration) error {
		if d < 2*time.Second {
			return errors.New("--watch takes at least 2s, since workers report each second")
		}
		return nil
	}}
}

func doctorVerb() *cli.Command {
	return &cli.Command{
		Name:      "doctor",
		Usage:     "say what limits a topology, or what is amiss in the cluster and on this host",
		ArgsUsage: "[NAME]",
		Flags:     []cli.Flag{watchFlag(), jsonFlag()},
		Before:    wantArgs(0, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			report, err := diagnose(ctx, c, nimbus)
			if err != nil {
				return err
			}
			// Findings quote a topology's errors and keys.
			lines := strings.Split(report.String(), "\n")
			for i, line := range lines {
				lines[i] = console.Printable(line)
			}
			return output(c, report, strings.Join(lines, "\n"))
		}),
	}
}

func diagnose(ctx context.Context, c *cli.Context, nimbus thrift.Caller) (advice.Report, error) {
	if c.NArg() == 1 {
		return collect.DiagnoseTopology(ctx, nimbus, c.Args().First(), c.Duration("watch"))
	}
	if err := refuseFlags(c, "without a topology's name", "watch"); err != nil {
		return advice.Report{}, err
	}
	cfg, err := daemonConf(c)
	if err != nil {
		return advice.Report{}, err
	}
	return collect.DiagnoseCluster(ctx, nimbus, cfg, stormclient.FindHome(os.Args[0])), nil
}

func planVerb() *cli.Command {
	return &cli.Command{
		Name:        "plan",
		Usage:       "give the tasks and workers for a rate",
		ArgsUsage:   "NAME | SOURCE [program arguments]",
		Description: "A running topology is measured. Anything with a slash or a dot is a source that has not run. " + sourceHelp,
		Flags: sourceFlags(watchFlag(), jsonFlag(),
			&cli.Float64Flag{Name: "rate", Required: true, Usage: "plan for `TUPLES` a second from all spouts together", DefaultText: "none"}),
		Before: wantArgs(1, -1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			rate := c.Float64("rate")
			if !(rate > 0) || math.IsInf(rate, 0) {
				return fmt.Errorf("--rate takes a number above 0, not %v", rate)
			}
			metrics, err := metricsToPlanFrom(ctx, c, nimbus)
			if err != nil {
				return err
			}
			size := advice.PlanFor(metrics, rate)
			return output(c, size, size.String())
		}),
	}
}

// isSourcePath tells a source from the name of a running topology, which can have neither a slash nor a dot.
func isSourcePath(arg string) bool { return strings.ContainsAny(arg, "./") }

func metricsToPlanFrom(ctx context.Context, c *cli.Context, nimbus thrift.Caller) (*advice.Snapshot, error) {
	if name := c.Args().First(); !isSourcePath(name) {
		if c.NArg() > 1 {
			return nil, fmt.Errorf("a running topology takes no arguments such as %q", c.Args().Get(1))
		}
		if err := refuseFlags(c, "on a running topology", sourceFlagNames...); err != nil {
			return nil, err
		}
		return collect.Snapshot(ctx, nimbus, name, c.Duration("watch"))
	}
	if err := refuseFlags(c, "on a source, which has not run", "watch"); err != nil {
		return nil, err
	}
	packed, err := sourceOf(c, c.Args().Tail()).Pack(ctx, []string{submit.LocalPlatform})
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	return advice.NewSnapshot(packed.Name, &packed.Topology, packed.Conf), nil
}

func scaleVerb() *cli.Command {
	return &cli.Command{
		Name:      "scale",
		Usage:     "pause a native topology, and start it again with other numbers of tasks",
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
