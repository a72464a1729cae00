package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// A Validator accepts or refuses a topology, and may change it.
type Validator interface {
	Validate(context.Context, *storm.SubmitArgs) error
}

// An updateValidator hides the keys that Nimbus has added to a stored configuration. At a submit a class sees only
// the client's keys, so one that forbids a topology to set a key of the cluster would refuse every update.
type updateValidator struct {
	class  Validator
	hidden conf.Config
}

func (v updateValidator) Validate(ctx context.Context, args *storm.SubmitArgs) error {
	shown, err := stormwire.ParseConf(args.JSONConf)
	if err != nil {
		return err
	}
	for key := range v.hidden {
		delete(shown, key)
	}
	if err := setConf(args, shown); err != nil {
		return err
	}
	if err := v.class.Validate(ctx, args); err != nil {
		return err
	}
	accepted, err := stormwire.ParseConf(args.JSONConf)
	if err != nil {
		return err
	}
	return setConf(args, conf.Merge(v.hidden, accepted))
}

func setConf(args *storm.SubmitArgs, cfg conf.Config) error {
	text, err := cfg.MarshalJSON()
	args.JSONConf = string(text)
	return err
}

// addedKeys returns the part of a stored configuration that came from Nimbus, and that an update leaves alone.
// Which keys the client set is not stored, so a key with the cluster's value counts as added. Those that begin with
// "topology." never count, since a class may require a topology to set them.
func (p Policy) addedKeys(old Running, changes string) conf.Config {
	changed, _ := stormwire.ParseConf(changes) // SubmitArgs has checked it.
	inherited := conf.ForTopologies(p.Conf)
	added := maps.Clone(old.Conf)
	maps.DeleteFunc(added, func(key string, value any) bool {
		if _, isChanged := changed[key]; isChanged {
			return true
		}
		generated := slices.Contains([]string{"storm.id", principalKey, conf.TransportSecret.Name, conf.ZooKeeperSuperACL.Name}, key)
		// The printed forms are compared, since a stored number or list may have another type.
		clusters, isInherited := inherited[key]
		return !generated && (!isInherited || strings.HasPrefix(key, "topology.") || fmt.Sprint(clusters) != fmt.Sprint(value))
	})
	return added
}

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
