package blueprint

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/model"
)

// Match returns the topology that a worker runs: the program's own, whose
// groupings Storm's types cannot all say, with the submitted configuration.
// Workers that disagreed about the graph would misread each other's tuples.
func (b *Blueprint) Match(submitted *model.Topology) (*model.Topology, error) {
	const cure = "it must declare the same topology on every host"
	if len(b.components) != len(submitted.Components) {
		return nil, fmt.Errorf("the program declares %d components, but %d were submitted; %s", len(b.components), len(submitted.Components), cure)
	}
	var t model.Topology
	for _, c := range b.components {
		then := submitted.Component(c.ID)
		if then == nil || !slices.Equal(outline(then), outline(&c.Component)) {
			return nil, fmt.Errorf("the program declares %s %q otherwise than when it was submitted; %s", c.Role, c.ID, cure)
		}
		now := c.Component
		now.Conf, now.Source = then.Conf, then.Source
		t.Components = append(t.Components, now)
	}
	return &t, nil
}

func outline(c *model.Component) []string {
	lines := []string{string(c.Role)}
	for _, s := range c.Streams {
		lines = append(lines, fmt.Sprintf("out %q %q", s.ID, s.Fields))
	}
	for _, in := range c.Inputs {
		lines = append(lines, fmt.Sprintf("in %q %q", in.Component, in.Stream))
	}
	slices.Sort(lines)
	return lines
}
