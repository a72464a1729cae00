package stormwire

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/plan"
)

func TestTopologySurvivesStorage(t *testing.T) {
	key := []string{"word"}
	with := func(g plan.Grouping) *plan.Topology {
		shell := &plan.Shell{Command: "python3", Script: "a b.py"}
		return &plan.Topology{Components: []plan.Component{
			{ID: "bolt", Kind: plan.Bolt, Shell: shell, Inputs: []plan.Input{{Component: "spout", Stream: "s", Grouping: g}}},
			{
				ID: "spout", Kind: plan.Spout, Shell: shell, Parallelism: 3,
				Streams: []plan.Stream{{ID: "s", Fields: key, Direct: true}},
				Conf:    conf.Config{"whole": int64(1), "real": 1.0, "none": nil},
			},
		}}
	}
	cases := [][2]plan.Grouping{
		{{Kind: plan.Fields, Fields: key}, {Kind: plan.Fields, Fields: key}},
		{{Kind: plan.PartialKey, Fields: key}, {Kind: plan.Fields, Fields: key}},
		{{Kind: plan.LocalFirst}, {Kind: plan.LocalOrShuffle}},
		{{Kind: plan.Custom}, {Kind: plan.Shuffle}},
	}
	for _, kind := range []plan.GroupingKind{plan.Shuffle, plan.All, plan.Global, plan.None, plan.Direct, plan.LocalOrShuffle} {
		cases = append(cases, [2]plan.Grouping{{Kind: kind}, {Kind: kind}})
	}
	for _, c := range cases {
		wire, err := FromPlan(with(c[0]))
		if err != nil {
			t.Fatal(err)
		}
		stored, err := Encode(wire)
		if err != nil {
			t.Fatal(err)
		}
		got, err := DecodeCode(stored)
		if diff := cmp.Diff(with(c[1]), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", c[0].Kind, err, diff)
		}
		if _, err := DecodeCode(stored[:len(stored)-1]); err == nil {
			t.Error("a truncated value was read")
		}
	}
}
