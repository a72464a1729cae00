package stormwire

import (
	"maps"
	"reflect"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// Masked returns a copy of t without the secrets in its components' configurations and commands.
func Masked(t storm.StormTopology) storm.StormTopology {
	t.Spouts, t.Bolts = maps.Clone(t.Spouts), maps.Clone(t.Bolts)
	for id, spout := range t.Spouts {
		maskComponent(&spout.SpoutObject, &spout.Common)
		t.Spouts[id] = spout
	}
	for id, bolt := range t.Bolts {
		maskComponent(&bolt.BoltObject, &bolt.Common)
		t.Bolts[id] = bolt
	}
	return t
}

func maskComponent(object *storm.ComponentObject, common *storm.ComponentCommon) {
	if shell := object.Shell; shell != nil {
		object.Shell = &storm.ShellComponent{ExecutionCommand: conf.MaskedText(shell.ExecutionCommand), Script: conf.MaskedText(shell.Script)}
	}
	common.JSONConf = maskJSON(common.JSONConf)
}

// maskJSON keeps the spelling of a configuration that has no secret.
func maskJSON(text string) string {
	var cfg conf.Config
	if cfg.UnmarshalJSON([]byte(text)) != nil || cfg == nil {
		return conf.MaskedText(text)
	}
	masked := conf.Masked(cfg)
	if reflect.DeepEqual(masked, cfg) {
		return text
	}
	encoded, _ := masked.MarshalJSON() // What was JSON has a JSON form.
	return string(encoded)
}
