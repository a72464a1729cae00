package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// runValidator applies nimbus.topology.validator. A class of the user's own may change args.
func (p Policy) runValidator(args *storm.SubmitArgs) error {
	switch {
	case conf.HasJavaPlugin(p.Conf, conf.ValidatorPlugin):
		return p.Validator.Validate(auth.WithCaller(context.Background(), p.Caller), args)
	case conf.ValidatesStrictly(p.Conf):
		return refuseDots(args)
	}
	return nil
}

// refuseDots does what Storm's StrictTopologyValidator does. A dot would split the name of a metric.
func refuseDots(args *storm.SubmitArgs) error {
	type name struct{ kind, text string }
	names := []name{{"topology", args.Name}}
	add := func(kind, id string, common storm.ComponentCommon) {
		names = append(names, name{kind, id})
		for _, stream := range slices.Sorted(maps.Keys(common.Streams)) {
			names = append(names, name{"stream", stream})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(args.Topology.Spouts)) {
		add("spout", id, args.Topology.Spouts[id].Common)
	}
	for _, id := range slices.Sorted(maps.Keys(args.Topology.Bolts)) {
		add("bolt", id, args.Topology.Bolts[id].Common)
	}
	for _, n := range names {
		if strings.Contains(n.text, ".") {
			return fmt.Errorf("the %s name %.200q has a dot, which the StrictTopologyValidator in %s forbids: rename it", n.kind, n.text, conf.TopologyValidator.Name)
		}
	}
	return nil
}
