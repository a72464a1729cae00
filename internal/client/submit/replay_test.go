package submit

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
)

func TestAReplayIsRefusedIfABoltSetsTheTime(t *testing.T) {
	for _, byBolt := range []bool{false, true} {
		top := topology.New()
		spout := top.Spout("in", func() topology.Spout {
			return topology.SpoutFunc(func(context.Context, *topology.SpoutCollector) error { return topology.ErrEnd })
		}).Emits("line").Set(conf.SpoutReadsPeriods.Name, true)
		bolt := top.BoltFunc("stamp", func(topology.Tuple, *topology.Collector) error { return nil }).From("in", topology.Shuffle())
		if byBolt {
			bolt.Watermarks(time.Second)
		} else {
			spout.Watermarks(time.Second)
		}
		d, err := (*blueprint.Blueprint)(top).Describe()
		if err != nil {
			t.Fatal(err)
		}
		if err := checkReplayable(&d.Topology); byBolt != (err != nil && strings.Contains(err.Error(), `bolt "stamp" sets the event time`)) {
			t.Errorf("by a bolt %v: %v", byBolt, err)
		}
	}
}

func TestAReplayReadsWhatItsResultsDependOn(t *testing.T) {
	noon, hour := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC), new(time.Hour)
	minutes := topology.EventTime.Tumbling(time.Minute)
	for name, c := range map[string]struct {
		windows      topology.Windows
		join, noSink bool
		warmUp       *time.Duration
		want         string
	}{
		"aligned":              {windows: minutes, noSink: true, want: "0s 0s"},
		"aligned by an offset": {windows: topology.EventTime.Tumbling(time.Hour).Offset(-8 * time.Hour), want: "0s 0s"},
		"not aligned":          {windows: minutes.Offset(time.Second), want: "1m0s 0s"},
		"late":                 {windows: minutes.AllowedLateness(time.Hour), want: "0s 1h0m0s"},
		"sliding":              {windows: topology.EventTime.Sliding(time.Hour, time.Minute), want: "1h0m0s 0s"},
		"sliding into nothing": {windows: topology.EventTime.Sliding(time.Hour, time.Minute), noSink: true, want: `"count" keeps state and no other reads it`},
		"sessions":             {windows: topology.EventTime.Session(time.Minute), want: `"count" keeps state, so`},
		"a join":               {windows: minutes, join: true, want: `"join" keeps state, so`},
		"a join, warmed up":    {windows: minutes, join: true, warmUp: hour, want: "1h1m0s 1h0m0s"},
		"a join, overruled":    {windows: minutes, join: true, warmUp: new(time.Duration), want: "0s 0s"},
	} {
		top, idle := topology.New(), func(topology.Tuple, *topology.Collector) error { return nil }
		top.Spout("in", func() topology.Spout {
			return topology.SpoutFunc(func(context.Context, *topology.SpoutCollector) error { return topology.ErrEnd })
		}).Emits("key").Watermarks(0)
		top.BoltFunc("join", idle).From("in", topology.Shuffle()).Emits("key")
		count := topology.Aggregate[int]{Emit: func(topology.Window, int, *topology.Collector) error { return nil }}
		top.Bolt("count", topology.Windowed(c.windows, count)).From("join", topology.Fields("key")).Emits("n")
		if !c.noSink {
			top.BoltFunc("sink", idle).From("count", topology.Shuffle())
		}
		stateful := []string{"count"}
		if c.join {
			stateful = append(stateful, "join")
		}
		d, err := (*blueprint.Blueprint)(top).Describe()
		if err != nil {
			t.Fatal(err)
		}
		cfg, err := Period{noon, noon.Add(time.Hour), c.warmUp}.inputRange(&d.Topology, stateful)
		got := fmt.Sprint(noon.Sub(time.UnixMilli(conf.ReplayFrom.Get(cfg))), time.UnixMilli(conf.ReplayTo.Get(cfg)).Sub(noon.Add(time.Hour)))
		from, to, _ := conf.ReplayWritePeriod(cfg)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && (got != c.want || from != noon.UnixMilli() || to-from != hour.Milliseconds()) {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}
