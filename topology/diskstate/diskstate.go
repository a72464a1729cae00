// Package diskstate bounds the memory of one bolt's keyed state, timers and windows. Most topologies need no such bound,
// since state moves to the worker's disk by itself when the worker nears its memory limit.
package diskstate

import (
	"fmt"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
)

const minMemory = 1 << 20

// Use lets each task of the bolt with this id hold about memory bytes of state, and at least 1 MiB. The rest lies on
// the disk. Declare the bolt first; otherwise the run or submit of t returns an error.
func Use(t *topology.Topology, bolt string, memory int) {
	declared := (*blueprint.Blueprint)(t)
	c := declared.Component(bolt)
	if c == nil {
		declared.AddError(fmt.Errorf("diskstate.Use: there is no bolt %q; declare it before this call", bolt))
		return
	}
	c.StateBytes = max(memory, minMemory)
}
