// Package registry finds gale's connectors by name, for topologies that are not written in Go. The gale command uses it
// for Python programs, Flux files and streamparse. To add a connector, add a line to the table in registry.go, and run
// go generate.
package registry

//go:generate go test -run TestPythonClassesAreCurrent -update

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/gale/gale/connector/elastic"
	"github.com/gale/gale/connector/files"
	"github.com/gale/gale/connector/hbase"
	"github.com/gale/gale/connector/hdfs"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/connector/mysql"
	"github.com/gale/gale/connector/postgres"
	"github.com/gale/gale/connector/redis"
	"github.com/gale/gale/connector/rocketmq"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/topology"
)

// An adder decodes a connector's settings, and adds its component to a topology.
type adder struct {
	add func(t *topology.Topology, id string, settings map[string]any) error
	// settings is the struct that they are decoded into. The Python package's classes are generated from it.
	settings reflect.Type
}

func adders() map[model.Role]map[string]adder {
	return map[model.Role]map[string]adder{
		model.Spout: {
			"kafka":    withYAMLSettings(kafka.AddSpout),
			"rocketmq": withYAMLSettings(rocketmq.AddSpout),
		},
		model.Bolt: {
			"elastic":         withYAMLSettings(elastic.AddSink),
			"files":           withYAMLSettings(files.AddSink),
			"hbase":           withYAMLSettings(hbase.AddSink),
			"hbase-lookup":    withYAMLSettings(hbase.AddLookup),
			"hdfs":            withYAMLSettings(hdfs.AddSink),
			"kafka":           withYAMLSettings(kafka.AddSink),
			"mysql":           withYAMLSettings(mysql.AddSink),
			"mysql-lookup":    withYAMLSettings(mysql.AddLookup),
			"postgres":        withYAMLSettings(postgres.AddSink),
			"postgres-lookup": withYAMLSettings(postgres.AddLookup),
			"redis":           withYAMLSettings(redis.AddSink),
			"redis-lookup":    withYAMLSettings(redis.AddLookup),
			"rocketmq":        withYAMLSettings(rocketmq.AddSink),
		},
	}
}

// withYAMLSettings adapts a connector's adding function. It fills the settings by their yaml tags, and refuses unknown
// keys.
func withYAMLSettings[S, Spec any](add func(*topology.Topology, string, S) Spec) adder {
	return adder{settings: reflect.TypeFor[S](), add: func(t *topology.Topology, id string, settings map[string]any) error {
		text, err := yaml.Marshal(settings)
		if err != nil {
			return err
		}
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		var s S
		if err := decoder.Decode(&s); err != nil {
			// The line numbers refer to the generated YAML, not to the user's file, so they are removed.
			return fmt.Errorf("connector %q: %s", id, regexp.MustCompile(`(yaml: unmarshal errors:)?\s*line \d+:`).ReplaceAllString(err.Error(), ""))
		}
		add(t, id, s)
		return nil
	}}
}

// buildComponent returns c with its connector's code. It adds those of the connector's streams that c does not declare
// itself.
func buildComponent(c model.Component) (*blueprint.Component, error) {
	known := adders()[c.Role]
	add := known[c.Connector.Name].add
	if c.Role == model.Bolt && c.Connector.Name == model.LogInfoConnector {
		add = addLogInfoBolt
	}
	if add == nil {
		return nil, fmt.Errorf("%s %q: there is no such connector as %q, only %q", c.Role, c.ID, c.Connector.Name, slices.Sorted(maps.Keys(known)))
	}
	scratch := new(blueprint.Blueprint)
	if err := add((*topology.Topology)(scratch), c.ID, c.Connector.Settings); err != nil {
		return nil, err
	}
	made := scratch.Component(c.ID)
	c.Streams = slices.DeleteFunc(slices.Clone(c.Streams), func(s model.Stream) bool { return len(s.Fields) == 0 })
	for _, stream := range made.Streams {
		// A spout's dead stream has the same fields as its default stream, unless the spout has a format.
		if own := c.Stream(model.DefaultStream); own != nil && c.Role == model.Spout && !made.Decodes {
			stream.Fields = own.Fields
		}
		if c.Stream(stream.ID) == nil {
			c.Streams = append(c.Streams, stream)
		}
	}
	made.Component = c
	return made, scratch.Err()
}

// Complete validates the settings of each connector in a topology that is being packed, and declares the connectors'
// streams. It also checks that each sink's inputs have the fields that it reads.
func Complete(t *model.Topology) error {
	var connectors []*blueprint.Component
	for i, c := range t.Components {
		if c.Kind == model.Connector {
			made, err := buildComponent(c)
			if err != nil {
				return err
			}
			t.Components[i], connectors = made.Component, append(connectors, made)
		}
	}
	for _, c := range connectors {
		if err := t.RequireFields(&c.Component, c.Reads); err != nil {
			return err
		}
	}
	return nil
}

// Topology returns the topology that the gale binary runs as a worker. It has no components of its own, and provides
// the code for any connector that the submitted topology names.
func Topology() *topology.Topology {
	return (*topology.Topology)(blueprint.ForConnectors(func(c model.Component) (*blueprint.Component, error) {
		made, err := buildComponent(c)
		if err == nil {
			made.Component = c
		}
		return made, err
	}))
}
