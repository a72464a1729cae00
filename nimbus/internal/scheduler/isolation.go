package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
)

// isolate sets hosts aside for the jobs that machines names. It returns the jobs with the isolated ones last, so
// that the other jobs have left those hosts before the isolated ones are placed.
func (r *round) isolate(jobs []*job, machines map[string]int) []*job {
	var shared, isolated []*job
	// A held job cannot be moved out of the way.
	immovable := map[*host]*job{}
	for _, j := range jobs {
		j.isolated = machines[j.Base.Name] > 0
		if j.isolated {
			isolated = append(isolated, j)
		} else {
			shared = append(shared, j)
		}
		for _, slot := range j.Assignment.Slots {
			if j.Hold {
				immovable[r.host(slot.Host)] = j
			}
		}
	}
	wanted := func(j *job) int { return min(machines[j.Base.Name], j.workersWanted()) }
	// Hosts in use are claimed first, so that no newcomer takes one.
	owned := make([]int, len(isolated))
	for i, j := range isolated {
		owned[i] = r.claimPresent(j, wanted(j))
	}
	for i, j := range isolated {
		if owned[i] < wanted(j) && !j.Hold {
			r.claimMore(j, owned[i], wanted(j), immovable)
		}
	}
	return append(shared, isolated...)
}

func (r *round) claimPresent(j *job, want int) (owned int) {
	for i, slot := range j.Assignment.Slots {
		h := r.host(slot.Host)
		gone := len(h.nodes) == 0 && (j.Rebalance || j.Dead != nil && j.Dead[i])
		if owned < want && h.owner == nil && !h.drained && !gone {
			h.owner = j
			owned++
		}
	}
	return owned
}

// claimMore prefers hosts with enough slots, and then those with the fewest workers to move.
// A job that has none yet gets all of its hosts or none.
func (r *round) claimMore(j *job, owned, want int, immovable map[*host]*job) {
	slots := map[*host]int{}
	var free []*host
	for _, n := range r.nodes {
		if h := n.host; h.owner == nil && !h.drained && immovable[h] == nil && j.runsOn(n) && len(n.Ports) > 0 {
			if slots[h] == 0 {
				free = append(free, h)
			}
			slots[h] += len(n.Ports)
		}
	}
	if owned+len(free) < want {
		j.lacksHosts = fmt.Sprintf("%s asks for %d hosts of its own, and %d can be had; add hosts, or lower the number",
			conf.IsolationSchedulerMachines.Name, want, owned+len(free))
		if len(j.Assignment.Slots) == 0 {
			return
		}
	}
	each := (j.workersWanted() + want - 1) / want
	slices.SortStableFunc(free, func(a, b *host) int {
		return cmp.Or(penalty(a.blacklisted)-penalty(b.blacklisted), min(slots[b], each)-min(slots[a], each), len(a.taken)-len(b.taken))
	})
	for _, h := range free[:min(len(free), want-owned)] {
		h.owner = j
		// Its workers must spread to the new host, or the claim would lapse with this round.
		j.Rebalance = j.Rebalance || len(r.classify(j).lost) == 0
	}
}
