package scheduler

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gale/gale/internal/cluster"
)

// epsilon allows for rounding errors in sums.
const epsilon = 1e-6

// amounts are resources. The common ones have fields of their own, for speed. memory includes heap.
type amounts struct {
	cpu, memory, heap float64
	other             map[string]float64
}

func amountsOf(resources map[string]float64) (a amounts) {
	for name, amount := range resources {
		switch name {
		case cluster.CPU:
			a.cpu = amount
		case cluster.HeapMemory:
			a.heap = amount
			a.memory += amount
		case cluster.Memory, cluster.OffHeapMemory:
			a.memory += amount
		default:
			a.addOther(name, amount)
		}
	}
	return a
}

func (a *amounts) addOther(name string, amount float64) {
	if a.other == nil {
		a.other = map[string]float64{}
	}
	a.other[name] += amount
}

func (a *amounts) add(b amounts, times float64) {
	a.cpu += b.cpu * times
	a.memory += b.memory * times
	a.heap += b.heap * times
	for name, amount := range b.other {
		a.addOther(name, amount*times)
	}
}

func near(a, b float64) bool { return math.Abs(a-b) <= epsilon*max(1, a) }

func (a amounts) equal(b amounts) bool {
	return near(a.cpu, b.cpu) && near(a.memory, b.memory) && near(a.heap, b.heap) && maps.EqualFunc(a.other, b.other, near)
}

func (a amounts) String() string {
	text := fmt.Sprintf("%g%% of a core, %g MiB", a.cpu, a.memory)
	for _, name := range slices.Sorted(maps.Keys(a.other)) {
		text += fmt.Sprintf(", %g of %s", a.other[name], name)
	}
	return text
}

// lacks names a resource of which the node has too little free.
func (n *node) lacks(need amounts) (resource string) {
	short := func(need, free float64) bool { return need > 0 && need > free+epsilon }
	switch {
	case short(need.cpu, n.free.cpu):
		return "CPU"
	case short(need.memory, n.free.memory):
		return "memory"
	case len(need.other) == 0:
		return ""
	}
	for name, amount := range need.other {
		if short(amount, n.free.other[name]) && (resource == "" || name < resource) {
			resource = name
		}
	}
	return resource
}

// timesFit says how many times over the node could meet a need for CPU and memory.
func (n *node) timesFit(need amounts) float64 {
	return min(max(n.free.cpu, epsilon)/max(need.cpu, epsilon), max(n.free.memory, epsilon)/max(need.memory, epsilon), 1e6)
}
