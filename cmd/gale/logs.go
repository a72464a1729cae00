package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func init() { register(logsVerb) }

const followInterval = 500 * time.Millisecond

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
		Action: withNimbus(logs),
	}
}

// logClient prefers the cluster's port to the default, since a client's storm.yaml seldom has it.
func logClient(ctx context.Context, c *cli.Context, nimbus thrift.Caller) (*logview.Client, error) {
	cfg, err := clientConf(c)
	viewers := conf.HTTPSettingsOf(cfg, "logviewer")
	if err == nil && viewers.Port == conf.LogviewerPort.Get(nil) {
		var text string
		var cluster conf.Config
		text, err = storm.GetNimbusConf.Call(ctx, nimbus, thrift.Void{})
		if err == nil {
			err = cluster.UnmarshalJSON([]byte(text))
		}
		viewers = conf.HTTPSettingsOf(cluster, "logviewer")
	}
	return logview.NewClient(nimbus, cfg, viewers), err
}

func logs(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	if _, err := count(c, "n", 0); err != nil {
		return err
	}
	client, err := logClient(ctx, c, nimbus)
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
		fmt.Fprintf(c.App.ErrWriter, "gale: these are the logs of %s, which was %s\n", console.Printable(topology.ID), stateOf(topology))
	}
	q := logview.Query{Files: artifacts.Logs(), Worker: c.String("worker"), Last: c.Int("n"), Search: c.String("search")}
	if c.Bool("events") {
		q.Files = []string{artifacts.Events}
	}
	if c.Bool("f") && topology.EndedSecs == 0 {
		return followLogs(ctx, c, client, topology.ID, q)
	}
	answer, err := client.Read(ctx, topology.ID, q)
	if err == nil {
		answer.Notes = append(answer.Notes, noteOfMove(answer.Topology, q.Worker)...)
		err = printLines(c, answer)
	}
	if err == nil && len(answer.Failures) > 0 {
		err = errors.New(strings.Join(answer.Failures, "\n"))
	}
	return err
}

func stateOf(t gale.TopologyLogs) string {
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
		fmt.Fprintf(table, "%s\t%s\t%s\n", console.Printable(t.Name), console.Printable(t.ID), stateOf(t))
	}
	_ = table.Flush() // A strings.Builder never fails.
	return output(c, append([]gale.TopologyLogs{}, all...), text.String())
}

// noteOfMove says where the topology is now, if it has left the slot at this address.
func noteOfMove(t gale.TopologyLogs, address string) []string {
	if w, _ := logview.Worker(t, address); !w.Former || t.EndedSecs > 0 {
		return nil
	}
	var present []string
	for _, w := range t.Workers {
		if !w.Former {
			present = append(present, w.Address())
		}
	}
	return []string{fmt.Sprintf("%s has left %s; its workers are now %v", t.Name, address, present)}
}

func followLogs(ctx context.Context, c *cli.Context, client *logview.Client, topologyID string, q logview.Query) error {
	var told []string
	for ctx.Err() == nil {
		answer, err := client.Read(ctx, topologyID, q)
		switch {
		case ctx.Err() != nil, errors.As(err, new(*storm.NotAliveException)):
			return nil
		case err != nil && q.Cursors == nil:
			return err
		case err != nil:
			answer.Failures = []string{err.Error()}
		default:
			q.Cursors = answer.Cursors
		}
		// What still holds is told once.
		notes := slices.Concat(answer.Notes, answer.Failures, noteOfMove(answer.Topology, q.Worker))
		answer.Notes = slices.DeleteFunc(slices.Clone(notes), func(note string) bool { return slices.Contains(told, note) })
		told = notes
		if err := printLines(c, answer); err != nil || answer.Topology.EndedSecs > 0 && !answer.More {
			return err
		}
		if !answer.More {
			backoff.Sleep(ctx, followInterval)
		}
	}
	return nil
}

func printLines(c *cli.Context, answer logview.Result) error {
	for _, note := range answer.Notes {
		fmt.Fprintln(c.App.ErrWriter, "gale:", console.Printable(note))
	}
	for _, line := range answer.Lines {
		// A record's further lines are indented, so that none can pass for a record of its own.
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
