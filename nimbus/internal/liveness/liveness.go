// Package liveness decides which workers are dead ([Monitor]) and which hosts are blacklisted ([Blacklist]). It
// does no I/O and reads no clock.
package liveness

import (
	"maps"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

const (
	// minQuiet is above the time between a supervisor's reports.
	minQuiet = 1500 * time.Millisecond
	// A node that has left, and has been silent for this many time-outs, no longer counts as part of the cluster.
	// Otherwise a majority that is gone for good would stop all reassignment for ever.
	timeoutsToForget = 10
	// minStay keeps a worker that can start nowhere from being moved from slot to slot without a pause.
	minStay = time.Second
)

// Worker names the worker of one slot, for one epoch.
type Worker struct {
	Node string
	gale.WorkerID
}

// WorkerOf returns the worker that a slot calls for.
func WorkerOf(topologyID string, slot gale.Slot) Worker {
	return Worker{slot.Node, gale.WorkerID{TopologyID: topologyID, Port: slot.Port, Since: slot.Since}}
}

// Monitor keeps the last sign of life of each worker and node. It is not safe for concurrent use.
type Monitor struct {
	timeout, launchTimeout time.Duration

	workers map[Worker]*workerState
	// nodes holds the time of the last heartbeat of each node that is present or has workers.
	nodes   map[string]time.Time
	present map[string]bool
	// graceUntil is the end of the time after a mass silence in which no worker times out.
	graceUntil time.Time
}

type workerState struct {
	assigned, heard   time.Time
	launched, evicted bool
}

// NewMonitor returns a monitor that expects no workers yet.
func NewMonitor(timeout, launchTimeout time.Duration) *Monitor {
	return &Monitor{timeout: timeout, launchTimeout: launchTimeout, workers: map[Worker]*workerState{}, nodes: map[string]time.Time{}}
}

// Expect starts to wait for a worker that got its slot at assigned. Silence
// before now does not count, since nobody was listening.
func (m *Monitor) Expect(w Worker, assigned, now time.Time) {
	if m.workers[w] == nil {
		m.workers[w] = &workerState{assigned: assigned, heard: now}
		m.trackNode(w.Node, now)
	}
}

// Forget drops a worker that has lost its slot.
func (m *Monitor) Forget(w Worker) { delete(m.workers, w) }

// SetPresent names the nodes whose supervisors are there.
func (m *Monitor) SetPresent(nodes []string, now time.Time) {
	m.present = map[string]bool{}
	for _, node := range nodes {
		m.present[node] = true
		m.trackNode(node, now)
	}
	busy := map[string]bool{}
	for w := range m.workers {
		busy[w.Node] = true
	}
	maps.DeleteFunc(m.nodes, func(node string, _ time.Time) bool { return !m.present[node] && !busy[node] })
}

func (m *Monitor) trackNode(node string, now time.Time) {
	if _, known := m.nodes[node]; !known {
		m.nodes[node] = now
	}
}

// NodeHeartbeat notes a sign of life from a node.
func (m *Monitor) NodeHeartbeat(node string, now time.Time) {
	if _, known := m.nodes[node]; known {
		m.nodes[node] = now
	}
}

// Heartbeat notes a sign of life from a worker. A worker that is not expected is ignored.
func (m *Monitor) Heartbeat(w Worker, now time.Time) {
	r := m.workers[w]
	if r == nil {
		return
	}
	r.heard, r.launched, r.evicted = now, true, false
	m.NodeHeartbeat(w.Node, now)
}

// Exited notes a worker's end. If evict is set, it counts as dead without a time-out.
func (m *Monitor) Exited(w Worker, evict bool) {
	if r := m.workers[w]; r != nil {
		r.evicted = evict
	}
}

// DetectMassSilence reports whether most nodes are silent. The cause is then more likely Nimbus or the network, so
// [Monitor.Dead] lets no worker time out until the nodes have had time to come back.
func (m *Monitor) DetectMassSilence(now time.Time) (massSilence bool) {
	// The threshold is below the time-out, so that nodes which are cut off together all count as silent before the
	// first of their workers times out.
	quiet := min(max(m.timeout/2, minQuiet), m.timeout)
	var silent, total int
	for node, heard := range m.nodes {
		silence := now.Sub(heard)
		if !m.present[node] && silence > timeoutsToForget*m.timeout {
			continue
		}
		total++
		if silence > quiet {
			silent++
		}
	}
	massSilence = 2*silent > total
	if massSilence {
		m.graceUntil = now.Add(m.timeout)
	}
	return massSilence
}

// Dead reports whether a worker's executors should move. Call [Monitor.DetectMassSilence] first.
func (m *Monitor) Dead(w Worker, now time.Time) bool {
	r := m.workers[w]
	switch {
	case r == nil:
		return false
	case r.evicted && now.Sub(r.assigned) >= minStay:
		return true
	case now.Before(m.graceUntil):
		return false
	case !r.launched && m.present[w.Node] && now.Sub(r.assigned) <= m.launchTimeout:
		return false
	}
	return now.Sub(r.heard) > m.timeout
}
