package submit

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/blueprint"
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
