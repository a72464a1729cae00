package flux

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// These Java classes stand for a connector while the real Flux builds a topology. They are in the component host's jar.
const (
	ConnectorSpoutClass = "gale.host.ConnectorSpout"
	ConnectorBoltClass  = "gale.host.ConnectorBolt"
)

// WrapConnectors makes a file with Java components and connectors readable for the real Flux. The result has the
// includes and the placeholders resolved, and a Java class for each connector. It is nil if the file has no connector.
func WrapConnectors(o Options) ([]byte, error) {
	r, d, err := readDefinition(o)
	if err != nil || errors.Is(r.err, ErrJava) {
		return nil, err
	}
	wrapped := 0
	for role, nodes := range map[model.Role][]node{model.Spout: d.spouts, model.Bolt: d.bolts} {
		for _, n := range nodes {
			if !strings.HasPrefix(classOf(n), connectorPackage) {
				continue
			}
			alone := model.Topology{Components: []model.Component{d.component(n, role)}}
			if r.err != nil {
				return nil, r.err
			}
			if err := o.Complete(&alone); err != nil {
				return nil, fmt.Errorf("%s: %w", o.File, err)
			}
			wrap(n.entries(), &alone.Components[0])
			wrapped++
		}
	}
	if wrapped == 0 || r.err != nil {
		return nil, r.err
	}
	file := conf.Config{"name": d.name, "config": map[string]any(d.config)}
	for key, nodes := range map[string][]node{"components": d.beans, "spouts": d.spouts, "bolts": d.bolts, "streams": d.streams, "workerHooks": d.hooks} {
		if len(nodes) > 0 {
			file[key] = valuesOf(nodes)
		}
	}
	return json.MarshalIndent(file, "", " ") // JSON is YAML.
}

// wrap changes a connector's entries into those of its Java class.
func wrap(entries map[string]any, c *model.Component) {
	streams := map[string]any{}
	for _, s := range c.Streams {
		streams[s.ID] = s.Fields
	}
	encoded := c.Encode()
	entries["className"] = map[model.Role]string{model.Spout: ConnectorSpoutClass, model.Bolt: ConnectorBoltClass}[c.Role]
	entries["constructorArgs"] = []any{encoded.Shell.Command, encoded.Shell.Script, streams, map[string]any(encoded.Conf)}
	delete(entries, "configMethods")
	delete(entries, "properties")
	delete(entries, "config") // It is among the arguments, and no Flux up to 2.8 knows the key.
}

func valuesOf(nodes []node) (values []any) {
	for _, n := range nodes {
		values = append(values, n.value)
	}
	return values
}
