package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/java/jvm"
)

// The reasons for which a supervisor cannot take a worker.
const (
	wrongKind   = "of another runtime or platform"
	lacksState  = "without its checkpoints"
	isDrained   = "drained"
	notItsOwn   = "not set aside for this topology"
	anothersOwn = "set aside for another topology"
	isFull      = "without a free slot"
)

// barredFrom says why j may have no worker on n, however much is free there.
func (j *job) barredFrom(n *node) string {
	switch {
	case !j.runsOn(n):
		return wrongKind
	case j.Record.CheckpointNode != "" && j.Record.CheckpointNode != n.ID:
		return lacksState
	case n.host.drained:
		return isDrained
	case j.mayShare(n.host):
		return ""
	case j.isolated:
		return notItsOwn
	}
	return anothersOwn
}

func (j *job) runsOn(n *node) bool {
	return jvm.Serves(n.Runtimes, j.Record.Runtime) &&
		(len(j.Record.Platforms) == 0 || n.Platform == "" || slices.Contains(j.Record.Platforms, n.Platform))
}

func (j *job) mayShare(h *host) bool { return h.owner == j || h.owner == nil && !j.isolated }

// explain says why no supervisor can start a worker of j with this need.
func (p *pool) explain(j *job, need amounts) string {
	counts, lacking := map[string]int{}, map[string]int{}
	for _, n := range p.nodes {
		if reason := j.barredFrom(n); reason != "" {
			counts[reason]++
		} else if resource := n.lacks(need); resource != "" {
			lacking[resource]++
		} else {
			counts[isFull]++
		}
	}
	for resource, count := range lacking {
		counts["short of "+resource] = count
	}
	switch len(p.nodes) {
	case 0:
		return "no supervisor is running"
	case counts[wrongKind]:
		return fmt.Sprintf("no supervisor runs %s workers on %s", j.Record.Runtime, cmp.Or(strings.Join(j.Record.Platforms, " or "), "any platform"))
	case counts[isFull]:
		return "no slot is free; add supervisors, or ports to supervisor.slots.ports"
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[reason], " ", reason))
	}
	return "no supervisor has room (" + strings.Join(parts, ", ") + ")"
}
