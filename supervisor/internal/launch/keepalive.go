package launch

import (
	"sync"
)

// KeepAlive tracks the topologies that have a launch in a slow step, such as a pip install. Their slots are
// reported to Nimbus as alive. Otherwise Nimbus would move the executors after nimbus.task.launch.secs, and
// the step would start again elsewhere. It counts by topology and not by slot, since all of a topology's
// slots wait for the one that prepares the code. The zero value is ready to use.
type KeepAlive struct {
	// mu guards steps. No other lock is taken while it is held.
	mu sync.Mutex
	// steps counts the slow steps under way, by topology id.
	steps map[string]int
}

// Active reports whether a launch of the topology is in a slow step.
func (k *KeepAlive) Active(topologyID string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.steps[topologyID] > 0
}

func (k *KeepAlive) begin(topologyID string) (done func()) {
	k.add(topologyID, 1)
	return func() { k.add(topologyID, -1) }
}

func (k *KeepAlive) add(topologyID string, delta int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.steps == nil {
		k.steps = map[string]int{}
	}
	k.steps[topologyID] += delta
	if k.steps[topologyID] == 0 {
		delete(k.steps, topologyID)
	}
}
