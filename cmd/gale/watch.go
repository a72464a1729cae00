package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/live"
	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/artifacts"
	"github.com/gale/gale/internal/logview"
	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/storm"
)

func init() { register(topVerb, logsVerb) }

const followInterval = 500 * time.Millisecond

func topVerb() *cli.Command {
	return &cli.Command{
		Name:      "top",
		Usage:     "show the topologies' rates live, or those of their components",
		ArgsUsage: "[NAME]...",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "i", Aliases: []string{"interval"}, Value: 2, Usage: "update each `SECONDS`"},
			&cli.IntFlag{Name: "n", Aliases: []string{"count"}, Usage: "stop after `COUNT` updates"},
			jsonFlag(),
		},
		Action: withNimbus(top),
	}
}

func top(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	_, badInterval := count(c, "i", 1)
	if _, err := count(c, "n", 1); cmp.Or(badInterval, err) != nil {
		return cmp.Or(badInterval, err)
	}
	names, watch := c.Args().Slice(), meter.Watch{Reader: meter.Reader{Nimbus: nimbus}}
	// The first rates are those since each worker's start, so they are not shown.
	_, readings, err := watch.Next(ctx, names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.ContainsFunc(readings, func(r meter.Reading) bool { return r.Name == name }) {
			return fmt.Errorf("%s is not alive; see gale list", name)
		}
	}
	screen := live.NewScreen(c.App.Writer, c.App.ErrWriter)
	for shown := 0; shown < c.Int("n") || !c.IsSet("n"); shown++ {
		pause.For(ctx, time.Duration(c.Int("i"))*time.Second)
		cluster, readings, err := watch.Next(ctx, names...)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !c.IsSet("n"):
			_, err = fmt.Fprintln(screen, "gale:", err)
		case err != nil:
		case c.Bool("json"):
			err = printJSON(c, append([]meter.Reading{}, readings...))
		default:
			err = screen.Replace(live.Top(cluster, readings, len(names) > 0, time.Now()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func logsVerb() *cli.Command {
	return &cli.Command{
		Name:      "logs",
		Usage:     "print the logs of a topology's workers, merged by time",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "f", Aliases: []string{"follow"}, Usage: "go on with new lines, until the topology is gone"},
			&cli.IntFlag{Name: "n", Aliases: []string{"lines"}, Value: 100, Usage: "start with the last `COUNT` lines of each file"},
			&cli.StringFlag{Name: "search", Usage: "print only the lines that hold `TEXT`, in any case; without -f, of rotated files too"},
			&cli.StringFlag{Name: "worker", Usage: "read only the one at `HOST:PORT`"},
			&cli.BoolFlag{Name: "events", Usage: "print the tuples that gale debug samples"},
			jsonFlag(),
		},
		Before: wantArgs(1, 1),
		Action: withNimbus(logs),
	}
}

// logClient prefers the cluster's port to the default, since a client's storm.yaml seldom has it.
func logClient(ctx context.Context, c *cli.Context, nimbus thrift.Caller) (*logview.Client, error) {
	cfg, err := clientConf(c)
	viewers := conf.SiteOf(cfg, "logviewer")
	if err == nil && viewers.Port == conf.LogviewerPort.Get(nil) {
		var text string
		var cluster conf.Config
		if text, err = storm.GetNimbusConf.Call(ctx, nimbus, thrift.Void{}); err == nil {
			err = cluster.UnmarshalJSON([]byte(text))
		}
		viewers = conf.SiteOf(cluster, "logviewer")
	}
	return logview.NewClient(nimbus, cfg, viewers), err
}

func logs(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	if _, err := count(c, "n", 0); err != nil {
		return err
	}
	info, err := topologyInfo(ctx, nimbus, c.Args().First())
	if err != nil {
		return err
	}
	client, err := logClient(ctx, c, nimbus)
	if err != nil {
		return err
	}
	defer client.Close()
	q := logview.Query{Files: []string{artifacts.Stderr, artifacts.Stdout}, Worker: c.String("worker"), Last: c.Int("n")}
	if c.Bool("events") {
		q.Files = []string{artifacts.Events}
	}
	if c.Bool("f") {
		return followLogs(ctx, c, client, info.ID, q)
	}
	q.Search = c.String("search")
	answer, err := client.Read(ctx, info.ID, q)
	if err == nil {
		err = printLines(c, answer)
	}
	if err == nil && len(answer.Failures) > 0 {
		err = errors.New(strings.Join(answer.Failures, "\n"))
	}
	return err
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
		for _, failure := range answer.Failures {
			if !slices.Contains(told, failure) {
				answer.Notes = append(answer.Notes, failure)
			}
		}
		told = answer.Failures
		if err := printLines(c, answer); err != nil {
			return err
		}
		if !answer.More {
			pause.For(ctx, followInterval)
		}
	}
	return nil
}

func printLines(c *cli.Context, answer logview.Answer) error {
	for _, note := range answer.Notes {
		fmt.Fprintln(c.App.ErrWriter, "gale:", note)
	}
	wanted := strings.ToLower(c.String("search"))
	for _, line := range answer.Lines {
		if strings.Contains(strings.ToLower(line.Text), wanted) {
			if err := output(c, line, line.Worker+" "+live.Printable(line.Text)+"\n"); err != nil {
				return err
			}
		}
	}
	return nil
}
