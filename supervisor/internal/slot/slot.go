// Package slot is the state machine of one worker port. It does no I/O and reads no clock: package runner feeds it
// events, and carries out the actions that it returns.
//
// A slot goes from empty to launching to running, and back to empty when its worker ends or the launch fails. If
// the wanted job changes, a launch is aborted, and a running worker is terminated and, after the grace period,
// killed. A worker that misses its heartbeat deadline is killed at once. Only [Machine.Ended] empties the slot, so
// a slot never has two workers.
package slot

import (
	"time"

	"github.com/gale/gale/internal/backoff"
)

var restartBackoff = backoff.Exponential{Min: 250 * time.Millisecond, Max: 5 * time.Second}

// stableAfter is the run time after which a worker's end no longer counts as a crash loop.
const stableAfter = time.Minute

// Job identifies what a worker is started for. A change of either field replaces the worker. The zero Job means
// none.
type Job struct {
	TopologyID string
	Since      int64
}

// Timeouts are the time limits of a worker.
type Timeouts struct {
	// Start is the time allowed until the first heartbeat, and Heartbeat the time allowed between two.
	Start, Heartbeat time.Duration
	// Grace is the time between Terminate and Kill.
	Grace time.Duration
}

// Action is what the slot's owner is to do.
type Action int

// The actions. Each Launch is answered by Started or Ended, and each start by Ended.
const (
	// Wait for an event, or until the deadline that Next returns, unless that is zero.
	Wait Action = iota
	// Launch a worker for the wanted job.
	Launch
	// Abort the launch.
	Abort
	// Terminate asks the worker to stop.
	Terminate
	// Kill a worker whose grace has run out.
	Kill
	// KillTimedOut kills a worker that has missed its heartbeat deadline.
	KillTimedOut
)

type phase int

const (
	empty phase = iota
	launching
	aborting
	running
	stopping
	killed
)

// Machine is the state of a slot. The zero value is an empty slot.
type Machine struct {
	// Jitter, if set, varies the delay before a restart. The owner supplies it, so that the machine stays deterministic.
	Jitter func(time.Duration) time.Duration

	wanted, current Job
	phase           phase
	// stopRequested is set once the slot has aborted the launch or terminated the worker, whose end is then no
	// failure.
	stopRequested bool
	// restartRequested is set once the current worker is to be replaced by another for the same job.
	restartRequested bool
	// heardEarly is set if the worker's first heartbeat has come before the end of its launch.
	heardEarly bool
	timeouts   Timeouts
	started    time.Time
	// deadline is when the next heartbeat is due, the grace period ends, or the back-off ends, depending on the
	// phase.
	deadline time.Time
	// crashes counts the workers in a row that have ended early.
	crashes int
}

// Want sets the job that the slot should run.
func (m *Machine) Want(job Job) { m.wanted = job }

// Restart asks for the running worker to be stopped gracefully and replaced, which does not count as a failure. It
// reports whether a worker is running.
func (m *Machine) Restart() bool {
	m.restartRequested = m.phase == running
	return m.restartRequested
}

// Started records that a worker runs, whether launched or adopted.
func (m *Machine) Started(now time.Time, job Job, timeouts Timeouts) {
	m.current, m.phase, m.timeouts = job, running, timeouts
	m.stopRequested, m.restartRequested = false, false
	m.started, m.deadline = now, now.Add(timeouts.Start)
	if m.heardEarly {
		m.Heartbeat(now)
	}
}

// Heartbeat records a heartbeat.
func (m *Machine) Heartbeat(now time.Time) {
	m.heardEarly = m.phase == launching
	if m.phase == running {
		m.deadline = now.Add(m.timeouts.Heartbeat)
	}
}

// Ended records that the worker has ended or its launch has failed. It reports whether that is a failure, as
// opposed to a stop that the slot asked for. Failures in quick succession delay the next launch.
func (m *Machine) Ended(now time.Time) (failed bool) {
	failed = !m.stopRequested && m.current == m.wanted
	var delay time.Duration
	if failed && (m.started.IsZero() || now.Sub(m.started) < stableAfter) {
		delay = restartBackoff.Ceiling(m.crashes)
		m.crashes++
	} else {
		m.crashes = 0
	}
	if m.Jitter != nil {
		delay = m.Jitter(delay)
	}
	m.phase, m.started, m.deadline = empty, time.Time{}, now.Add(delay)
	m.heardEarly = false
	return failed
}

// Next returns the action to take now, and advances the state as if it had been taken.
func (m *Machine) Next(now time.Time) (Action, time.Time) {
	replaced, due := m.current != m.wanted, !now.Before(m.deadline)
	switch {
	case m.phase == empty && m.wanted != Job{}:
		if replaced {
			m.crashes = 0
		} else if !due {
			return Wait, m.deadline
		}
		m.current, m.phase, m.stopRequested = m.wanted, launching, false
		return Launch, time.Time{}
	case m.phase == launching && replaced:
		m.phase, m.stopRequested = aborting, true
		return Abort, time.Time{}
	case m.phase == running && (replaced || m.restartRequested):
		m.phase, m.stopRequested, m.deadline = stopping, true, now.Add(m.timeouts.Grace)
		return Terminate, time.Time{}
	case m.phase == running && due:
		m.phase = killed
		return KillTimedOut, time.Time{}
	case m.phase == stopping && due:
		m.phase = killed
		return Kill, time.Time{}
	case m.phase == running || m.phase == stopping:
		return Wait, m.deadline
	}
	return Wait, time.Time{}
}

// Empty reports whether the slot has neither a worker nor a launch.
func (m *Machine) Empty() bool { return m.phase == empty }
