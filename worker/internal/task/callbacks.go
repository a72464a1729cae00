package task

import (
	"sync"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/flow"
)

// callbackFailures decides when a timer or a window that keeps failing is poison. It outlives the task's instances.
type callbackFailures struct {
	*bolt
	// unproven counts the callbacks that were given up since any callback has last succeeded.
	unproven atomic.Int64

	mu       sync.Mutex
	byName   map[string]suspect
	poisonAt int64
}

// NoteSuccess implements taskinfo.Callbacks.
func (c *callbackFailures) NoteSuccess() {
	if c.unproven.Load() != 0 {
		c.unproven.Store(0)
	}
}

// NoteFailure implements taskinfo.Callbacks.
func (c *callbackFailures) NoteFailure(name string, why error) bool {
	if c.attempt == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := flow.Now()
	if c.byName == nil || len(c.byName) >= maxSuspects {
		c.byName = map[string]suspect{}
	}
	found, known := c.byName[name]
	if !known || now-found.lastAt > suspectMemory {
		found = suspect{firstAt: now}
	}
	found.rollbacks, found.lastAt = found.rollbacks+1, now
	hasPoison := c.poisonAt != 0 && now-c.poisonAt < suspectMemory
	suspicious := hasPoison && found.rollbacks > 1 || found.rollbacks > suspectRollbacks && now-found.firstAt >= minSuspectTime
	if found.stage != stagePoison && suspicious && !flow.InGracePeriod(why, found.firstAt) && flow.MayGiveUpUnproven(int(c.unproven.Load()), 1) {
		found.stage, c.poisonAt = stagePoison, now
		c.unproven.Add(1)
	}
	c.byName[name] = found
	if found.stage == stagePoison {
		c.attempt.ReportPoisonSkipped()
	}
	return found.stage == stagePoison
}
