package advice

import (
	"math"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// targetUtilization is the share of time at work that tasks are sized for. The rest is for bursts, and to catch up.
const targetUtilization = 0.7

// rates are tuples a second, by component.
type rates map[*Component]float64

// propagate returns what each component would handle, if none were a bottleneck and the spouts emitted so much.
// That is the model of DS2 (Kalavri and others, OSDI 2018). A stream that was not measured counts one to one.
func (snap *Snapshot) propagate(spouts rates) rates {
	all := rates{}
	var of func(c *Component) float64
	of = func(c *Component) float64 {
		if r, ok := all[c]; ok {
			return r
		}
		all[c] = c.sum(rate) // for a cycle that comes back here
		sum := spouts[c]
		for _, in := range c.Inputs {
			if source := snap.component(in.Component); source != nil {
				selectivity, measured := source.Selectivity[in.Stream]
				if !measured && (len(source.Selectivity) == 0 || in.Stream == model.DefaultStream) {
					selectivity = 1
				}
				if in.Grouping.Kind == model.All {
					selectivity *= float64(c.Count)
				}
				sum += selectivity * of(source)
			}
		}
		all[c] = sum
		return sum
	}
	for _, c := range snap.Components {
		of(c)
	}
	return all
}

// spread shares a rate among the spouts as they share the present one, or else evenly.
func (snap *Snapshot) spread(total float64) rates {
	spouts, shares := snap.spouts(), rates{}
	var present float64
	for _, s := range spouts {
		present += s.sum(rate)
	}
	for _, s := range spouts {
		shares[s] = total / float64(len(spouts))
		if present > 0 {
			shares[s] = total * s.sum(rate) / present
		}
	}
	return shares
}

// demands returns the rates that would keep up with the input. If a spout is held back and does
// not report its partitions, they are not known, and each is taken for twice the present one.
func (snap *Snapshot) demands() (demands rates, known bool) {
	spouts, known := rates{}, true
	for _, s := range snap.spouts() {
		switch source, reported := s.source(); {
		case reported && !source.HasNewPartitions:
			spouts[s] = source.Arrival
		case s.mean(heldBack) > 0.25 || snap.Cores == 0:
			known = false
		default:
			spouts[s] = s.sum(rate)
		}
	}
	demands = snap.propagate(spouts)
	for c := range demands {
		if !known {
			demands[c] = max(demands[c], 2*c.sum(rate))
		}
	}
	demands.respectLimits(snap)
	return demands, known
}

// respectLimits lowers all rates in proportion, until no component is above what it declares. It returns that one.
func (r rates) respectLimits(snap *Snapshot) (limiting *Component, factor float64) {
	factor = 1
	for _, c := range snap.Components {
		if limit := conf.MaxRate.Get(c.Conf); limit > 0 && limit/r[c] < factor {
			limiting, factor = c, limit/r[c]
		}
	}
	for c := range r {
		r[c] *= factor
	}
	return limiting, factor
}

func tasksFor(c *Component, demand float64) int {
	return wholeTasks(demand * c.secondsPerTuple() / targetUtilization)
}

func wholeTasks(n float64) int { return int(min(max(math.Ceil(n-1e-9), 1), model.MaxTasks)) }
