package admission

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// Needs returns the resources that a topology requests. overrides come from its rebalances, oldest first.
func Needs(t *model.Topology, cfg conf.Config, overrides ...map[string]map[string]float64) (cluster.Needs, error) {
	needs := cluster.Needs{
		PerExecutor: map[string]map[string]float64{},
		Overrides:   map[string]map[string]float64{},
		Order:       streamOrder(t),
		MaxHeapMB:   conf.TopologyWorkerMaxHeapMB.Get(cfg),
		Priority:    int32(conf.TopologyPriority.Get(cfg)),
	}
	for _, layer := range overrides {
		for id, amounts := range layer {
			if t.Component(id) == nil {
				return needs, fmt.Errorf("resources are set for %q, which is no spout or bolt of the topology", id)
			}
			if needs.Overrides[id] == nil {
				needs.Overrides[id] = map[string]float64{}
			}
			cluster.AddResources(needs.Overrides[id], amounts)
		}
	}
	for _, c := range t.Components {
		amounts := map[string]float64{}
		for _, key := range []conf.Key[float64]{conf.ComponentCPU, conf.ComponentHeapMB, conf.ComponentOffHeapMB} {
			cluster.AddResources(amounts, map[string]float64{key.Name: key.Get(cfg)})
		}
		cluster.AddResources(amounts, conf.ComponentResourcesMap.Get(cfg))
		for _, key := range []conf.Key[float64]{conf.ComponentCPU, conf.ComponentHeapMB, conf.ComponentOffHeapMB} {
			if own, ok := key.Lookup(c.Conf); ok {
				cluster.AddResources(amounts, map[string]float64{key.Name: own})
			}
		}
		cluster.AddResources(amounts, conf.ComponentResourcesMap.Get(c.Conf))
		maps.Copy(amounts, needs.Overrides[c.ID])
		if err := checkAmounts(amounts, needs.MaxHeapMB); err != nil {
			return needs, fmt.Errorf("%s %q %w", c.Role, c.ID, err)
		}
		needs.PerExecutor[c.ID] = amounts
	}
	return needs, nil
}

// maxResourceKinds bounds the scheduler's work for each executor.
const maxResourceKinds = 32

func checkAmounts(amounts map[string]float64, maxHeapMB float64) error {
	if len(amounts) > maxResourceKinds {
		return fmt.Errorf("asks for %d kinds of resource, and the limit is %d", len(amounts), maxResourceKinds)
	}
	for name, amount := range amounts {
		if !(amount >= 0) || math.IsInf(amount, 0) {
			return fmt.Errorf("asks for %v of %s: want a number from 0 up", amount, name)
		}
	}
	if heap := amounts[cluster.HeapMemory]; heap > maxHeapMB {
		return fmt.Errorf("asks for %v MiB of heap, which no worker holds: raise %s from %v", heap, conf.TopologyWorkerMaxHeapMB.Name, maxHeapMB)
	}
	return nil
}

// streamOrder lists the components depth first from the spouts, so that each follows a component that feeds it.
func streamOrder(t *model.Topology) (order []string) {
	consumers := map[string][]string{}
	var spouts, bolts []string
	for _, c := range t.Components {
		if c.Role == model.Spout {
			spouts = append(spouts, c.ID)
		} else {
			bolts = append(bolts, c.ID)
		}
		for _, in := range c.Inputs {
			consumers[in.Component] = append(consumers[in.Component], c.ID)
		}
	}
	seen := map[string]bool{}
	var visit func(ids []string)
	visit = func(ids []string) {
		slices.Sort(ids)
		for _, id := range ids {
			if !seen[id] {
				seen[id], order = true, append(order, id)
				visit(consumers[id])
			}
		}
	}
	visit(spouts)
	visit(bolts)
	return order
}
