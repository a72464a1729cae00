package checkpointing

import (
	"context"
	"slices"
	"time"
)

// Mode says whether a topology takes checkpoints.
//
// A bolt declares its state in Open, so that is known only once a task of each such bolt has opened.
// Until then no spout emits. A worker goes by its own tasks if it can, and otherwise the coordinator
// pools what all have seen. Off may still turn to On, and the bolts then start anew as at a rollback.
type Mode int32

// The modes.
const (
	Undecided Mode = iota
	Off
	On
)

// undecidedPatience is how long a worker whose own bolts are stateless waits for the others.
const undecidedPatience = 30 * time.Second

// Mode is cheap enough to ask between batches.
func (m *Member) Mode() Mode { return Mode(m.mode.Load()) }

// Enabled ends when the mode turns to On.
func (m *Member) Enabled() context.Context { return m.enabled }

// Declare notes whether a task of a bolt has state.
func (m *Member) Declare(bolt string, stateful bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case stateful:
		m.decide(On)
	case m.Mode() == Undecided && slices.Contains(m.MayHaveState, bolt) && !slices.Contains(m.status.Stateless, bolt):
		m.status.Stateless = union(m.status.Stateless, []string{bolt})
		m.reconsider()
		m.tell()
	}
}

// reconsider needs mu.
func (m *Member) reconsider() {
	unknown := slices.DeleteFunc(slices.Clone(m.MayHaveState), func(bolt string) bool { return slices.Contains(m.status.Stateless, bolt) })
	isUnknown := func(task int) bool { return slices.Contains(unknown, m.Graph.ComponentOf(task).ID) }
	switch {
	case len(unknown) == 0:
		m.decide(Off)
	case m.impatience == nil && !slices.ContainsFunc(m.Tasks, isUnknown):
		m.impatience = time.AfterFunc(undecidedPatience, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.setMode(Off) // It is a guess, so the others are not told.
		})
	}
}

// decide needs mu.
func (m *Member) decide(mode Mode) {
	if mode > m.status.Mode {
		m.status.Mode = mode
		m.setMode(mode)
		m.tell()
	}
}

func (m *Member) setMode(mode Mode) {
	if mode <= m.Mode() {
		return
	}
	m.mode.Store(int32(mode))
	if mode == On {
		m.enable()
	}
	m.Ring()
}

// Stateless reports whether the topology is known to need no checkpoints.
func (m *Member) Stateless() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status.Mode == Off
}

// pooledMode returns what follows from all that the workers have said. It needs roster.mu.
func (c *coordinator) pooledMode() (mode Mode) {
	var stateless []string
	for _, s := range c.statuses {
		mode, stateless = max(mode, s.Mode), union(stateless, s.Stateless)
	}
	if len(stateless) == len(c.member.MayHaveState) {
		return max(mode, Off)
	}
	return mode
}

// awaitWorkers waits for ready, which it calls with roster.mu held. Meanwhile it tells the mode to each worker that does not know it.
func (c *coordinator) awaitWorkers(ready func(Mode) bool) error {
	for {
		var mode Mode
		var behind []status
		var done bool
		err := c.until(c.ctx, func() (bool, error) {
			mode, behind = c.pooledMode(), nil
			for _, s := range c.statuses {
				if s.Mode < mode && c.toldMode[s.Task] != [2]int64{s.Life, int64(mode)} {
					behind = append(behind, s)
				}
			}
			done = ready(mode)
			return done || len(behind) > 0, nil
		})
		for _, s := range behind {
			c.toldMode[s.Task] = [2]int64{s.Life, int64(mode)}
			c.send(s.Task, orders{Life: s.Life, Mode: mode})
		}
		if err != nil || done {
			return err
		}
	}
}
