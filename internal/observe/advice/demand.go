package advice

import (
	"math"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// targetUtilization is the share of time that tasks are sized to be busy. The rest is left for bursts, and for catching
// up.
const targetUtilization = 0.7

// rates are tuples a second, by component.
type rates map[*Component]float64

// propagate returns the rate that each component would handle if the spouts emitted the given rates and nothing were a
// bottleneck. This is the model of DS2 (Kalavri and others, OSDI 2018). A stream that was not measured is assumed to
// carry one tuple for each input.
func (snap *Snapshot) propagate(spouts rates) rates {
	all := rates{}
	var of func(c *Component) float64
	of = func(c *Component) float64 {
		if r, ok := all[c]; ok {
			return r
		}
		all[c] = c.sum(rate) // This ends the recursion in a cycle.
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

// spread divides a total rate among the spouts, in proportion to their present rates or else evenly.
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

// demands returns the rates at which the components would keep up with the input. The input's rate is not known if a
// spout is held back and does not report its partitions. Each demand is then at least twice the present rate.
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

// respectLimits scales all rates down until no component exceeds its gale.max.rate. It returns the component whose
// limit decided, if any, and the factor.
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
