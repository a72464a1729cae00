package taskinfo

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
)

// MaxMetrics bounds the metrics of one task, in case their names are made from data.
const MaxMetrics = 1000

// Metric is a number that any goroutine may change.
type Metric struct{ bits atomic.Uint64 }

// Set replaces the number.
func (m *Metric) Set(v float64) { m.bits.Store(math.Float64bits(v)) }

// Value returns the number.
func (m *Metric) Value() float64 { return math.Float64frombits(m.bits.Load()) }

// Add changes the number by delta.
func (m *Metric) Add(delta float64) {
	for {
		old := m.bits.Load()
		if m.bits.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+delta)) {
			return
		}
	}
}

// Metrics are the user's metrics of one task. They outlive its restarts.
type Metrics struct {
	mu     sync.Mutex
	byName map[string]*Metric
}

// Named returns the metric of this name, and creates it if needed. Past MaxMetrics it returns an error, and a
// metric that is not reported.
func (m *Metrics) Named(name string) (*Metric, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if metric := m.byName[name]; metric != nil {
		return metric, nil
	}
	if len(m.byName) >= MaxMetrics {
		return &Metric{}, fmt.Errorf("metric %q is ignored: a task has at most %d; do not make names from data", name, MaxMetrics)
	}
	if m.byName == nil {
		m.byName = map[string]*Metric{}
	}
	m.byName[name] = &Metric{}
	return m.byName[name], nil
}

// Snapshot returns the current numbers.
func (m *Metrics) Snapshot() map[string]float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	numbers := make(map[string]float64, len(m.byName))
	for name, metric := range m.byName {
		numbers[name] = metric.Value()
	}
	return numbers
}
