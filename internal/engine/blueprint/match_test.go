package blueprint_test

import (
	"strings"
	"testing"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/topology"
)

func declare(field string) *blueprint.Blueprint {
	t := topology.New()
	t.Spout("s", nil).Emits(field)
	t.BoltFunc("b", nil).From("s", topology.LocalFirst())
	return (*blueprint.Blueprint)(t)
}

func TestMatch(t *testing.T) {
	submitted, err := declare("n").Describe()
	if err != nil {
		t.Fatal(err)
	}
	bolt := submitted.Topology.Component("b")
	bolt.Inputs[0].Grouping.Kind, bolt.Conf["key"] = model.LocalOrShuffle, "submitted"

	got, err := declare("n").Match(&submitted.Topology)
	if err != nil || got.Component("b").Inputs[0].Grouping.Kind != model.LocalFirst || got.Component("b").Conf["key"] != "submitted" {
		t.Errorf("%+v, %v", got, err)
	}
	if _, err := declare("m").Match(&submitted.Topology); err == nil || !strings.Contains(err.Error(), `spout "s" otherwise`) {
		t.Error(err)
	}
}

func TestDescribeNamesABadSetting(t *testing.T) {
	top := topology.New()
	top.Spout("s", nil).Set("topology.max.spout.pending", "many")
	if _, err := (*blueprint.Blueprint)(top).Describe(); err == nil || !strings.Contains(err.Error(), `"s": topology.max.spout.pending`) {
		t.Error(err)
	}
}
