package checkpointing

import (
	"context"
	"slices"
	"time"
)

// Mode says whether a topology takes checkpoints. It only ever rises.
//
// A bolt declares its state in Open, so the mode is unknown until a task of each bolt that may have state has opened.
// Until then no spout emits. A worker decides by its own tasks if it can, and otherwise the coordinator combines what
// all workers have seen. Off may still turn to On, and the bolts then restart as they do at a rollback.
type Mode int32

// The modes.
const (
	Undecided Mode = iota
	Off
	On
)

// undecidedTimeout is how long a worker whose own bolts are stateless waits for the others.
const undecidedTimeout = 30 * time.Second

// Mode returns the current mode. It is cheap enough to call between batches.
func (p *Participant) Mode() Mode { return Mode(p.mode.Load()) }

// Enabled returns a context that ends when the mode turns to On.
func (p *Participant) Enabled() context.Context { return p.enabled }

// DeclareState records whether a task of a bolt has declared state in its Open.
func (p *Participant) DeclareState(bolt string, stateful bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case stateful:
		p.decideMode(On)
	case p.Mode() == Undecided && slices.Contains(p.MayHaveState, bolt) && !slices.Contains(p.status.Stateless, bolt):
		p.status.Stateless = union(p.status.Stateless, []string{bolt})
		p.inferMode()
		p.sendStatus()
	}
}

// inferMode turns the mode to Off once all bolts are known to be stateless. If only bolts of other workers are
// unknown, it starts the timer. The caller holds mu.
func (p *Participant) inferMode() {
	unknown := slices.DeleteFunc(slices.Clone(p.MayHaveState), func(bolt string) bool { return slices.Contains(p.status.Stateless, bolt) })
	isUnknown := func(task int) bool { return slices.Contains(unknown, p.Graph.ComponentOf(task).ID) }
	switch {
	case len(unknown) == 0:
		p.decideMode(Off)
	case p.modeTimer == nil && !slices.ContainsFunc(p.Tasks, isUnknown):
		p.modeTimer = time.AfterFunc(undecidedTimeout, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.setMode(Off) // It is a guess, so the others are not told.
		})
	}
}

// decideMode raises the mode, and tells the coordinator. The caller holds mu.
func (p *Participant) decideMode(mode Mode) {
	if mode > p.status.Mode {
		p.status.Mode = mode
		p.setMode(mode)
		p.sendStatus()
	}
}

func (p *Participant) setMode(mode Mode) {
	if mode <= p.Mode() {
		return
	}
	p.mode.Store(int32(mode))
	if mode == On {
		p.enable()
	}
	p.InterruptTasks()
}

// Stateless reports whether the topology is known to need no checkpoints.
func (p *Participant) Stateless() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status.Mode == Off
}

// combinedMode returns the mode that follows from the statuses of all workers. The caller holds registry.mu.
func (c *coordinator) combinedMode() (mode Mode) {
	var stateless []string
	for _, s := range c.statuses {
		mode, stateless = max(mode, s.Mode), union(stateless, s.Stateless)
	}
	if len(stateless) == len(c.participant.MayHaveState) {
		return max(mode, Off)
	}
	return mode
}

// awaitWorkers waits for ready, which it calls with registry.mu held. Meanwhile it sends the mode to each worker that
// does not know it.
func (c *coordinator) awaitWorkers(ready func(Mode) bool) error {
	for {
		var mode Mode
		var behind []status
		var done bool
		err := c.waitUntil(c.ctx, func() (bool, error) {
			mode, behind = c.combinedMode(), nil
			for _, s := range c.statuses {
				if s.Mode < mode && c.sentMode[s.Task] != (sentMode{s.Process, mode}) {
					behind = append(behind, s)
				}
			}
			done = ready(mode)
			return done || len(behind) > 0, nil
		})
		for _, s := range behind {
			c.sentMode[s.Task] = sentMode{s.Process, mode}
			c.send(s.Task, command{Process: s.Process, Mode: mode})
		}
		if err != nil || done {
			return err
		}
	}
}

type sentMode struct {
	process int64
	mode    Mode
}
