package flow

import "slices"

func (c *Component) markHasWatermarks() {
	if c.HasWatermarks {
		return
	}
	c.HasWatermarks = true
	for _, stream := range c.Outputs {
		for _, sub := range stream.subscriptions {
			if !sub.closesCycle {
				sub.bolt.markHasWatermarks()
			}
		}
	}
}

func (c *Component) markReporting() {
	upstream := c.Upstream()
	c.ReportsTimes = len(upstream) > 0 && !slices.ContainsFunc(upstream, func(u *Component) bool {
		return u.IsSpout() && !u.IsPartitioned() || !u.IsSpout() && u.DeclaresWatermarks()
	})
	for _, u := range upstream {
		u.RelaysTimes = u.RelaysTimes || c.ReportsTimes
	}
}

// Upstream returns the components from which tuples reach this one, other than round a cycle.
func (c *Component) Upstream() (upstream []*Component) {
	seen := map[*Component]bool{}
	var visit func(*Component)
	visit = func(c *Component) {
		for _, source := range c.Sources {
			if !seen[source] {
				seen[source] = true
				upstream = append(upstream, source)
				visit(source)
			}
		}
	}
	visit(c)
	return upstream
}

// WaitsForWatermarksOf reports whether the bolt waits for the watermarks of one of its sources.
func (c *Component) WaitsForWatermarksOf(source *Component) bool {
	return source.HasWatermarks || source.RelaysTimes && (c.ReportsTimes || c.RelaysTimes)
}

// SendsWatermarks reports whether the component sends watermarks, its own or those of its sources.
func (c *Component) SendsWatermarks() bool { return c.HasWatermarks || c.RelaysTimes }

// FeedsAssigner reports whether c, or a component downstream of it, is a bolt that computes its own watermark.
func (g *Graph) FeedsAssigner(c *Component) bool {
	return slices.ContainsFunc(g.Components, func(bolt *Component) bool {
		return !bolt.IsSpout() && bolt.DeclaresWatermarks() && !bolt.ReportsTimes && (bolt == c || slices.Contains(bolt.Upstream(), c))
	})
}
