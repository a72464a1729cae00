package worker

import (
	"fmt"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/multilang/managed"
	"github.com/gale/gale/multilang"
)

// codeFor returns the code of a topology's components. A Go program has its own.
// In a worker that is gale itself, each component's kind says what runs it.
func codeFor(own *blueprint.Blueprint, t *model.Topology, hasHost bool) (*blueprint.Blueprint, error) {
	if own != nil && own.Connectors() == nil {
		return own, nil
	}
	code := &blueprint.Blueprint{}
	for _, c := range t.Components {
		switch {
		case hasHost && c.NeedsHost():
			code.Add(&blueprint.Component{Component: c})
		case c.IsManaged():
			code.Add(managed.Code(c))
		case c.Kind == model.Shell:
			code.Add(shellCode(c, c.Command))
		case c.Kind == model.Go:
			code.Add(shellCode(c, model.Launcher()))
		case c.Kind == model.Connector && own != nil:
			connector, err := own.Connectors()(c)
			if err != nil {
				return nil, err
			}
			code.Add(connector)
		case c.Kind == model.Java:
			return nil, fmt.Errorf("%s %q is Java code, and this worker was given no JVM", c.Role, c.ID)
		default:
			return nil, fmt.Errorf("%s %q is of the kind %q, which this worker cannot run", c.Role, c.ID, c.Kind)
		}
	}
	return code, nil
}

func shellCode(c model.Component, command []string) *blueprint.Component {
	newSpout, newBolt := multilang.Spout(command[0], command[1:]...), multilang.Bolt(command[0], command[1:]...)
	return &blueprint.Component{Component: c, New: func() any {
		if c.Role == model.Spout {
			return newSpout()
		}
		return newBolt()
	}}
}
