package stormwire

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

func TestTopologySurvivesStorage(t *testing.T) {
	key := []string{"word"}
	with := func(g model.Grouping) *model.Topology {
		shell := &model.ShellCommand{Command: "python3", Script: "a b.py"}
		return &model.Topology{Components: []model.Component{
			{ID: "bolt", Role: model.Bolt, Shell: shell, Inputs: []model.Input{{Component: "spout", Stream: "s", Grouping: g}}},
			{
				ID: "spout", Role: model.Spout, Shell: shell, Parallelism: 3,
				Streams: []model.Stream{{ID: "s", Fields: key, Direct: true}},
				Conf:    conf.Config{"whole": int64(1), "real": 1.0, "none": nil},
			},
		}}
	}
	cases := [][2]model.Grouping{
		{{Kind: model.Fields, Fields: key}, {Kind: model.Fields, Fields: key}},
		{{Kind: model.PartialKey, Fields: key}, {Kind: model.Fields, Fields: key}},
		{{Kind: model.LocalFirst}, {Kind: model.LocalOrShuffle}},
		{{Kind: model.Custom}, {Kind: model.Shuffle}},
	}
	for _, kind := range []model.GroupingKind{model.Shuffle, model.All, model.Global, model.None, model.Direct, model.LocalOrShuffle} {
		cases = append(cases, [2]model.Grouping{{Kind: kind}, {Kind: kind}})
	}
	for _, c := range cases {
		wire, err := FromModel(with(c[0]))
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
