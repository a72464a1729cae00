package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func init() { register(monitorVerb) }

func monitorVerb() *cli.Command {
	return &cli.Command{
		Name:      "monitor",
		Usage:     "print a component's throughput again and again, or list the components",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "i", Aliases: []string{"interval"}, Value: 4, Usage: "print a line each `SECONDS`"},
			&cli.StringFlag{Name: "m", Aliases: []string{"component"}, Usage: "watch `COMPONENT`"},
			&cli.StringFlag{Name: "s", Aliases: []string{"stream"}, Value: "default", Usage: "watch `STREAM`"},
			&cli.StringFlag{Name: "w", Aliases: []string{"watch"}, Value: "emitted", Usage: "count the `emitted|transferred` tuples"},
			jsonFlag(),
		},
		Before: wantArgs(1, 1),
		Action: withClient(monitor),
	}
}

func topologyInfo(ctx context.Context, nimbus thrift.Caller, name string) (storm.TopologyInfo, error) {
	return storm.GetTopologyInfoByNameWithOpts.Call(ctx, nimbus, storm.InfoByNameArgs{Name: name, Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}})
}

func components(info storm.TopologyInfo) []string {
	ids := []string{}
	for _, e := range info.Executors {
		ids = append(ids, e.ComponentID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// A reading is one line of monitor.
type reading struct {
	Topology    string `json:"topology"`
	Component   string `json:"component"`
	Parallelism int    `json:"parallelism"`
	Stream      string `json:"stream"`
	Millis      int64  `json:"millis"`
	Tuples      int64  `json:"tuples"`
	// Throughput is in thousands of tuples a second.
	Throughput float64 `json:"throughput"`
}

func monitor(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	if _, err := count(c, "i", 1); err != nil {
		return err
	} else if watch := c.String("w"); watch != "emitted" && watch != "transferred" {
		return fmt.Errorf("-w takes emitted or transferred, not %q", watch)
	}
	info, err := topologyInfo(ctx, nimbus, c.Args().First())
	if err != nil {
		return err
	}
	if ids := components(info); c.String("m") == "" {
		// Storm accepts these.
		for _, name := range []string{"i", "s", "w"} {
			if c.IsSet(name) {
				console.Warn(c.App.ErrWriter, dashed(name)+" has no effect without -m")
			}
		}
		const rule = "------------------"
		lines := slices.Concat([]string{"Available components for " + info.Name + " :", rule}, ids, []string{rule, "Please use -m to specify one component\n"})
		return output(c, ids, strings.Join(lines, "\n"))
	}
	ticker := time.NewTicker(time.Duration(c.Int("i")) * time.Second)
	defer ticker.Stop()
	header := "topology\tcomponent\tparallelism\tstream\ttime-diff ms\t" + c.String("w") + "\tthroughput (Kt/s)\n"
	var counts map[storm.ExecutorInfo]int64
	for then, now := time.Now(), time.Now(); ctx.Err() == nil; header = "" {
		var r reading
		r, counts, err = measure(c, info, counts)
		if err != nil {
			return err
		}
		r.Millis = now.Sub(then).Milliseconds()
		if r.Millis > 0 {
			r.Throughput = float64(r.Tuples) / float64(r.Millis)
		}
		line := fmt.Sprintf("%s\t%s\t%d\t%s\t%d\t%d\t%s\n", r.Topology, r.Component, r.Parallelism, r.Stream, r.Millis, r.Tuples, javaText(r.Throughput))
		if err := output(c, r, header+line); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		then, now = now, time.Now()
		info, err = topologyInfo(ctx, nimbus, info.Name)
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// measure counts by executor, so that one that has restarted makes no rate negative.
func measure(c *cli.Context, info storm.TopologyInfo, before map[storm.ExecutorInfo]int64) (reading, map[storm.ExecutorInfo]int64, error) {
	r, counts := reading{Topology: info.Name, Component: c.String("m"), Stream: c.String("s")}, map[storm.ExecutorInfo]int64{}
	var others []string
	for _, e := range info.Executors {
		if e.ComponentID != r.Component {
			continue
		}
		r.Parallelism++
		total := before[e.ExecutorInfo]
		if e.Stats != nil {
			byStream := e.Stats.Emitted[storm.AllTime]
			if c.String("w") == "transferred" {
				byStream = e.Stats.Transferred[storm.AllTime]
			}
			total = byStream[r.Stream]
			for stream := range byStream {
				others = append(others, stream)
			}
		}
		counts[e.ExecutorInfo] = total
		if total >= before[e.ExecutorInfo] {
			total -= before[e.ExecutorInfo]
		}
		r.Tuples += total
	}
	slices.Sort(others)
	switch {
	case before != nil:
	case r.Parallelism == 0:
		return r, nil, fmt.Errorf("component: %s not found; there are %v", r.Component, components(info))
	case len(others) > 0 && !slices.Contains(others, r.Stream):
		return r, nil, fmt.Errorf("stream: %s not found; there are %v", r.Stream, slices.Compact(others))
	}
	return r, counts, nil
}
