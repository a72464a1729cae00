package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/logs"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

func logsVerb() *cli.Command {
	return &cli.Command{
		Name:      "logs",
		Usage:     "print the logs of a topology's workers, merged by time, also after it was killed",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "f", Aliases: []string{"follow"}, Usage: "go on with new lines, until the topology is gone"},
			&cli.IntFlag{Name: "n", Aliases: []string{"lines"}, Value: 100, Usage: "start with the last `COUNT` lines or matches of each file"},
			&cli.StringFlag{Name: "search", Usage: "print only the lines that hold `TEXT`, in any case, of rotated files too"},
			&cli.StringFlag{Name: "worker", Usage: "read only the one that is or was at `HOST:PORT`"},
			&cli.BoolFlag{Name: "events", Usage: "print the tuples that gale debug samples"},
			&cli.BoolFlag{Name: "list", Usage: "list the running and killed topologies, or those of this name; an id can stand for NAME"},
			jsonFlag(),
		},
		Before: func(c *cli.Context) error {
			if c.Bool("list") {
				return cmp.Or(wantArgs(0, 1)(c), refuseFlags(c, "with --list", "f", "n", "search", "worker", "events"))
			}
			return wantArgs(1, 1)(c)
		},
		Action: withNimbus(showLogs),
	}
}

func showLogs(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	if _, err := intFlag(c, "n", 0); err != nil {
		return err
	}
	cfg, err := clientConf(c)
	if err != nil {
		return err
	}
	client, err := logs.NewClient(ctx, nimbus, cfg)
	if err != nil {
		return err
	}
	defer client.Close()
	if c.Bool("list") {
		return listLogs(ctx, c, client)
	}
	topology, err := client.Find(ctx, c.Args().First())
	if err != nil {
		return err
	}
	if topology.EndedSecs > 0 {
		fmt.Fprintf(c.App.ErrWriter, "gale: these are the logs of %s, which was %s\n", console.Printable(topology.ID), logsState(topology))
	}
	q := logview.Query{Files: artifacts.Logs(), Worker: c.String("worker"), Last: c.Int("n"), Search: c.String("search")}
	if c.Bool("events") {
		q.Files = []string{artifacts.Events}
	}
	show := func(notes []string, lines []logview.Line) error { return printLines(c, notes, lines) }
	if c.Bool("f") && topology.EndedSecs == 0 {
		return logs.Follow(ctx, client, topology.ID, q, show)
	}
	return logs.Read(ctx, client, topology.ID, q, show)
}

func logsState(t gale.TopologyLogs) string {
	if t.EndedSecs == 0 {
		return "running"
	}
	return "killed at " + time.Unix(t.EndedSecs, 0).Format(time.DateTime)
}

func listLogs(ctx context.Context, c *cli.Context, client *logview.Client) error {
	all, err := client.Topologies(ctx, c.Args().First())
	if err != nil {
		return err
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tID\tSTATE")
	for _, t := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\n", console.Printable(t.Name), console.Printable(t.ID), logsState(t))
	}
	_ = table.Flush() // A strings.Builder never fails.
	return output(c, append([]gale.TopologyLogs{}, all...), text.String())
}

func printLines(c *cli.Context, notes []string, lines []logview.Line) error {
	for _, note := range notes {
		fmt.Fprintln(c.App.ErrWriter, "gale:", console.Printable(note))
	}
	for _, line := range lines {
		// The later lines of a log record are indented, so that none can be mistaken for a record of its own.
		var text strings.Builder
		indent := " "
		for part := range strings.SplitSeq(line.Text, "\n") {
			text.WriteString(line.Worker + indent + console.Printable(strings.TrimSuffix(part, "\r")) + "\n")
			indent = "     "
		}
		if err := output(c, line, text.String()); err != nil {
			return err
		}
	}
	return nil
}
