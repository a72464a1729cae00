package state

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/internal/conf"
)

const (
	// State moves to the disk when the live heap passes this share of the limit. The rest is for the collector, and
	// for the sorting of a flush.
	fullHeap = 0.5
	// Small tables stay in memory, as long as they cannot together pass this share of the limit.
	smallTables = 1.0 / 16
)

// heapMonitor tells the process's stores when memory is short.
//
// No store can know how much its values take, or what else the process holds. The collector knows both, but only after
// a cycle. So the monitor takes the live heap of the last cycle, and adds what the tables have grown by since.
type heapMonitor struct {
	// shortages counts the times that the heap was found too full. Each store evicts once for each.
	shortages atomic.Uint32
	// room is how much the tables may grow until the next shortage.
	room  atomic.Int64
	limit atomic.Int64

	mu sync.Mutex
	// wakers has a function for each open store that has tables. tables counts those.
	wakers map[*Store]func()
	tables atomic.Int64
	armed  bool
}

var heap = heapMonitor{wakers: map[*Store]func(){}}

var machineBytes = sync.OnceValue(conf.MachineMemoryBytes)

// memoryLimit is the worker's limit, or else a quarter of the machine's memory, which is a JVM's default too.
func memoryLimit() int64 {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		return int64(min(machineBytes()/4, 1<<62))
	}
	return limit
}

func (h *heapMonitor) addTable(s *Store) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wakers[s] = s.Wake
	h.tables.Add(1)
	h.limit.Store(memoryLimit())
	if !h.armed {
		h.measure()
	}
}

func (h *heapMonitor) remove(s *Store) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.wakers, s)
	h.tables.Add(-int64(len(s.tables)))
}

// measure reads the result of the last cycle, and arranges to be called after the next. The caller holds mu.
func (h *heapMonitor) measure() {
	h.readRoom()
	h.armed = len(h.wakers) > 0
	if !h.armed {
		return
	}
	runtime.AddCleanup(new(*byte), func(struct{}) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.measure()
	}, struct{}{})
}

func (h *heapMonitor) readRoom() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	h.limit.Store(memoryLimit())
	room := int64(fullHeap*float64(h.limit.Load())) - int64(live[0].Value.Uint64())
	h.room.Store(room)
	if room < 0 {
		h.announceShortage()
	}
}

func (h *heapMonitor) noteGrowth(bytes int) {
	if h.room.Add(-int64(bytes)) < 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.announceShortage()
	}
}

// announceShortage leaves some room, so that a heap that is full of something else causes no shortage at each slab.
func (h *heapMonitor) announceShortage() {
	h.room.Store(int64(smallTables * float64(h.limit.Load())))
	h.shortages.Add(1)
	for _, wake := range h.wakers {
		if wake != nil {
			wake()
		}
	}
}

// smallTable returns the size up to which a table stays in memory.
func (h *heapMonitor) smallTable() int {
	return int(smallTables * float64(h.limit.Load()) / float64(max(h.tables.Load(), 1)))
}

// EvictIfFull moves tables to the disk if memory is short. Entries that the tables have returned are invalid afterwards,
// unless a scan holds them.
func (s *Store) EvictIfFull() {
	if s.writing != nil {
		s.pollSnapshot()
	}
	if s.scans == 0 && (s.MaxBytes > 0 || s.shortages != heap.shortages.Load()) {
		s.evictLargeTables()
	}
}

func (s *Store) evictLargeTables() {
	short, total := s.shortages != heap.shortages.Load(), 0
	for _, t := range s.tables {
		total += t.memory(short)
	}
	threshold := math.MaxInt
	if short {
		threshold = heap.smallTable()
	}
	if s.MaxBytes > 0 && total > s.MaxBytes {
		threshold = min(threshold, s.MaxBytes/(2*len(s.tables)))
	}
	evicted := false
	for _, t := range s.tables {
		if t.memory(false) > threshold && t.evict() {
			evicted = true
		}
	}
	if evicted && short {
		// Otherwise the last cycle's result would stand until the heap has filled again.
		runtime.GC()
	}
	s.shortages = heap.shortages.Load()
}
