package task

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/java/javahash"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
)

const (
	// A task samples a key for each keyGap that has passed, and at most maxKeySamples of one batch.
	keyGap, maxKeySamples = int64(10 * time.Millisecond), 256
	// The counts are halved at keyMemory samples, so they follow the last half minute or so.
	keyMemory = 2048
	// Up to shownKeys keys are reported, of those with at least hotShare, once there are leastSamples.
	shownKeys, hotShare, minSamples = 3, 0.05, 32
	// An arrival loses half of its weight in arrivalHalfLife. That is longer than a saturated bolt makes its senders wait.
	arrivalHalfLife = 30 * time.Second
)

// HotKeys finds a task's most frequent keys by the Space-Saving algorithm.
type HotKeys struct {
	sampledAt int64

	mu      sync.Mutex
	samples int
	counts  [32]keyCount
	// recent is the weight that the first arrived tuples had at weighedAt.
	recent             float64
	arrived, weighedAt int64
}

type keyCount struct {
	hash int32
	// inherited is the part of count that belongs to the keys which had this place before.
	count, inherited int
	// text is set from the key's second sample on, so rare keys cost no allocation.
	text string
}

func (h *HotKeys) sample(inputs *flow.PendingInputs, batch *flow.Batch, now int64) {
	if n := min((now-h.sampledAt)/keyGap, maxKeySamples); n > 0 && batch.Len() > 0 {
		h.sampledAt = now
		h.mu.Lock()
		defer h.mu.Unlock()
		inputs.SampleKeys(batch, int(n), h.count)
	}
}

// AddText counts a sample that a component host has taken. key is nil for a tuple that has none.
func (h *HotKeys) AddText(key *string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if key == nil {
		h.count(nil, nil)
	} else {
		h.count([]value.Value{value.String(*key)}, []int{0})
	}
}

func (h *HotKeys) count(tuple []value.Value, key []int) {
	h.samples++
	if h.samples >= keyMemory {
		h.samples /= 2
		for i := range h.counts {
			h.counts[i].count /= 2
			h.counts[i].inherited /= 2
		}
	}
	if key == nil {
		return
	}
	var hash int32
	for _, field := range key {
		hash = 31*hash + javahash.Value(tuple[field])
	}
	least := &h.counts[0]
	for i := range h.counts {
		c := &h.counts[i]
		if c.hash == hash && c.count > 0 {
			c.count++
			if c.text == "" {
				c.text = keyText(tuple, key)
			}
			return
		}
		if c.count < least.count {
			least = c
		}
	}
	*least = keyCount{hash: hash, count: least.count + 1, inherited: least.count}
}

func keyText(tuple []value.Value, key []int) string {
	fields := make([]string, len(key))
	for i, field := range key {
		fields[i] = fmt.Sprintf("%.100s", topology.Value(tuple[field]))
	}
	return cmp.Or(strings.ToValidUTF8(strings.Join(fields, ", "), "\uFFFD"), `""`)
}

// Top returns the few most frequent keys.
func (h *HotKeys) Top() (keys []gale.HotKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.counts {
		if share := float64(c.count-c.inherited) / float64(h.samples); h.samples >= minSamples && share >= hotShare {
			keys = append(keys, gale.HotKey{Key: c.text, Share: share})
		}
	}
	slices.SortFunc(keys, func(a, b gale.HotKey) int { return cmp.Compare(b.Share, a.Share) })
	return keys[:min(len(keys), shownKeys)]
}

// RecentInputs takes the count of all arrivals so far, and returns a count in which older arrivals weigh less. The
// weights fall at the same pace in every task, so the tasks' results can be compared.
func (h *HotKeys) RecentInputs(arrived, now int64) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if arrived >= h.arrived && now > h.weighedAt {
		h.recent = h.recent*math.Exp2(float64(h.weighedAt-now)/float64(arrivalHalfLife)) + float64(arrived-h.arrived)
		h.arrived, h.weighedAt = arrived, now
	}
	return h.recent
}
