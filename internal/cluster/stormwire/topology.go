// Package stormwire converts between gale's model and the forms in which Storm sends and stores topologies. Start
// at [ToModel] and [FromModel]. stored.go has the encoding of nodes and blobs.
package stormwire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// Version is the release of Storm that gale answers as. Clients parse it, and choose their calls by it.
const Version = "2.8.3"

// FromModel returns t in Storm's types. t must have no Java component. A grouping that Storm's types cannot
// express becomes the nearest one that they can, and the jar's manifest holds the real one.
func FromModel(t *model.Topology) (storm.StormTopology, error) {
	wire := storm.StormTopology{Spouts: map[string]storm.SpoutSpec{}, Bolts: map[string]storm.Bolt{}}
	for _, c := range t.Components {
		e := c.Encode()
		if c.Kind == model.Go {
			launcher := model.Launcher()
			e.Shell = &model.ShellCommand{Command: launcher[0], Script: launcher[1]}
		}
		if e.Shell == nil {
			return wire, fmt.Errorf("%s %q has no command", c.Role, c.ID)
		}
		common, err := commonOf(e)
		if err != nil {
			return wire, fmt.Errorf("%s %q: %w", c.Role, c.ID, err)
		}
		object := storm.ComponentObject{Shell: &storm.ShellComponent{ExecutionCommand: e.Shell.Command, Script: e.Shell.Script}}
		if c.Role == model.Spout {
			wire.Spouts[c.ID] = storm.SpoutSpec{SpoutObject: object, Common: common}
		} else {
			wire.Bolts[c.ID] = storm.Bolt{BoltObject: object, Common: common}
		}
	}
	return wire, nil
}

func commonOf(c model.Encoded) (storm.ComponentCommon, error) {
	common := storm.ComponentCommon{Inputs: map[storm.GlobalStreamID]storm.Grouping{}, Streams: map[string]storm.StreamInfo{}}
	if c.Parallelism != 0 {
		common.ParallelismHint = new(int32(min(c.Parallelism, model.MaxTasks+1)))
	}
	for _, s := range c.Streams {
		common.Streams[s.ID] = storm.StreamInfo{OutputFields: s.Fields, Direct: s.Direct}
	}
	for _, in := range c.Inputs {
		common.Inputs[storm.GlobalStreamID{ComponentID: in.Component, StreamID: in.Stream}] = wireGrouping(in.Grouping)
	}
	if len(c.Conf) == 0 {
		return common, nil
	}
	text, err := c.Conf.MarshalJSON()
	common.JSONConf = string(text)
	return common, err
}

func wireGrouping(g model.Grouping) storm.Grouping {
	chosen := new(storm.NullStruct)
	switch g.Kind {
	case model.Fields, model.PartialKey, model.Global:
		return storm.Grouping{Fields: append([]string{}, g.Fields...)}
	case model.All:
		return storm.Grouping{All: chosen}
	case model.None:
		return storm.Grouping{None: chosen}
	case model.Direct:
		return storm.Grouping{Direct: chosen}
	case model.LocalOrShuffle, model.LocalFirst:
		return storm.Grouping{LocalOrShuffle: chosen}
	default:
		return storm.Grouping{Shuffle: chosen}
	}
}

// ToModel returns the topology that a client submitted, with components, streams
// and inputs sorted, and with checked configurations. A Java grouping is [model.Custom].
func ToModel(wire *storm.StormTopology) (*model.Topology, error) {
	if len(wire.StateSpouts) > 0 {
		return nil, errors.New("the topology has state spouts, which no version of Storm can run: use plain spouts")
	}
	t := new(model.Topology)
	add := func(id string, kind model.Role, object storm.ComponentObject, common storm.ComponentCommon) error {
		c, err := componentOf(object, common)
		if err != nil {
			return fmt.Errorf("%s %q: %w", kind, id, err)
		}
		c.ID, c.Role = id, kind
		decoded := c.Decode()
		if len(decoded.Conf) == 0 {
			// A configuration that held only reserved keys is no configuration.
			decoded.Conf = nil
		}
		t.Components = append(t.Components, decoded)
		return nil
	}
	for id, spout := range wire.Spouts {
		if err := add(id, model.Spout, spout.SpoutObject, spout.Common); err != nil {
			return nil, err
		}
	}
	for id, bolt := range wire.Bolts {
		if err := add(id, model.Bolt, bolt.BoltObject, bolt.Common); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(t.Components, func(a, b model.Component) int { return cmp.Compare(a.ID, b.ID) })
	t.ResolveInputs()
	recognizeGo(t)
	return t, nil
}

// recognizeGo marks the components of a Go program, all of which are declared as its launcher.
func recognizeGo(t *model.Topology) {
	if slices.ContainsFunc(t.Components, func(c model.Component) bool { return !slices.Equal(c.Command, model.Launcher()) }) {
		return
	}
	for i := range t.Components {
		t.Components[i].Kind, t.Components[i].Command = model.Go, nil
	}
}

func componentOf(object storm.ComponentObject, common storm.ComponentCommon) (c model.Encoded, err error) {
	c.Kind = model.Java
	if shell := object.Shell; shell != nil {
		c.Shell = &model.ShellCommand{Command: shell.ExecutionCommand, Script: shell.Script}
	}
	if hint := common.ParallelismHint; hint != nil {
		c.Parallelism = int(*hint)
		if c.Parallelism < 1 {
			return c, fmt.Errorf("its parallelism is %d; it must be at least 1", *hint)
		}
	}
	for id, s := range common.Streams {
		c.Streams = append(c.Streams, model.Stream{ID: id, Fields: s.OutputFields, Direct: s.Direct})
	}
	slices.SortFunc(c.Streams, func(a, b model.Stream) int { return cmp.Compare(a.ID, b.ID) })
	for source, g := range common.Inputs {
		c.Inputs = append(c.Inputs, model.Input{Component: source.ComponentID, Stream: source.StreamID, Grouping: modelGrouping(g)})
	}
	slices.SortFunc(c.Inputs, func(a, b model.Input) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Stream, b.Stream))
	})
	c.Conf, err = ParseConf(common.JSONConf)
	return c, err
}

func modelGrouping(g storm.Grouping) model.Grouping {
	kind := model.Custom
	switch {
	case len(g.Fields) > 0:
		return model.Grouping{Kind: model.Fields, Fields: g.Fields}
	case g.Fields != nil:
		kind = model.Global
	case g.Shuffle != nil:
		kind = model.Shuffle
	case g.All != nil:
		kind = model.All
	case g.None != nil:
		kind = model.None
	case g.Direct != nil:
		kind = model.Direct
	case g.LocalOrShuffle != nil:
		kind = model.LocalOrShuffle
	case g.LocalFirst != nil:
		kind = model.LocalFirst
	}
	return model.Grouping{Kind: kind}
}

// ParseConf reads and checks a configuration that a client sent as JSON. No text means no keys.
func ParseConf(text string) (conf.Config, error) {
	if text == "" {
		return nil, nil
	}
	var c conf.Config
	if err := c.UnmarshalJSON([]byte(text)); err != nil {
		return nil, fmt.Errorf("the configuration is not a JSON object: %w", err)
	}
	return conf.Check(c)
}

// ExtendConf lays settings over a component's own configuration.
func ExtendConf(common *storm.ComponentCommon, settings conf.Config) error {
	own, err := ParseConf(common.JSONConf)
	if err != nil {
		return err
	}
	text, err := conf.Merge(own, settings).MarshalJSON()
	common.JSONConf = string(text)
	return err
}
