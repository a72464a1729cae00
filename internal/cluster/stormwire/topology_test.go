package stormwire

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestTopologySurvivesStorage(t *testing.T) {
	key := []string{"word"}
	with := func(g model.Grouping) *model.Topology {
		command := []string{"python3", "a b.py"}
		return &model.Topology{Components: []model.Component{
			{ID: "bolt", Role: model.Bolt, Kind: model.Shell, Command: command, Inputs: []model.Input{{Component: "spout", Stream: "s", Grouping: g}}},
			{
				ID: "spout", Role: model.Spout, Kind: model.Shell, Command: command, Parallelism: 3,
				Streams: []model.Stream{{ID: "s", Fields: key, Direct: true}},
				Conf:    conf.Config{"whole": int64(1), "real": 1.0, "none": nil},
			},
		}}
	}
	cases := [][2]model.Grouping{
		{{Kind: model.Fields, Fields: key}, {Kind: model.Fields, Fields: key}},
		{{Kind: model.PartialKey, Fields: key}, {Kind: model.PartialKey, Fields: key}},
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

func TestEachKindSurvivesStormsTypes(t *testing.T) {
	shell := model.Component{Kind: model.Shell, Command: []string{"python3", "-u", "a.py"}}
	for name, components := range map[string][]model.Component{
		"Go":        {{Kind: model.Go, Source: model.SourceTraits{Replays: true}}, {Kind: model.Go, Windows: &model.Windows{SizeMillis: 5}}},
		"scripts":   {{Kind: model.Connector, Connector: model.ConnectorSpec{Name: "kafka", Settings: map[string]any{"topic": "a"}}}, shell},
		"Go, mixed": {{Kind: model.Shell, Command: model.Launcher()}, shell},
	} {
		for i := range components {
			components[i].ID, components[i].Role = strconv.Itoa(i), model.Spout
		}
		wire, err := FromModel(&model.Topology{Components: components})
		if err != nil {
			t.Fatal(err)
		}
		got, err := ToModel(&wire)
		if diff := cmp.Diff(&model.Topology{Components: components}, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	java := storm.SpoutSpec{SpoutObject: storm.ComponentObject{SerializedJava: []byte("object")}}
	if got, err := ToModel(&storm.StormTopology{Spouts: map[string]storm.SpoutSpec{"a": java}}); err != nil || got.Components[0].Kind != model.Java {
		t.Errorf("a serialized spout is %+v, %v", got, err)
	}
}
