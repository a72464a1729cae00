package flow

import (
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// A spout must hear no ack until the tree's effects are in a complete checkpoint.
//
// A tree that began before the spout's barrier reaches every task ahead of that barrier. So it is
// covered by the checkpoint, unless it fails, or a bolt keeps one of its tuples past the barrier
// and says so with Defer. The spout's part of the checkpoint waits until each such tree has ended or
// was deferred. Every other tree that is acked is covered by the next checkpoint.

// CheckpointOptions say how trees take part in checkpoints.
type CheckpointOptions struct {
	// HoldAcks delays each ack until its checkpoint is complete. HeldPerPending of those take the room of one open tree.
	HoldAcks       bool
	HeldPerPending int
	MaxPending     int
	Untracked      bool
	// AwaitReplays makes open and failed trees count for [Trees.EarliestUnprocessed].
	AwaitReplays bool
}

type treeCheckpoints struct {
	CheckpointOptions
	// checkpoint is the last whose barrier was sent, and serial that of the last tree before it.
	checkpoint int64
	serial     uint64
	failures   int64
	// undecided counts the trees from before the barrier that have neither ended nor been deferred.
	undecided int
	// deferred has the last checkpoint that each deferred tree has missed.
	deferred map[RootID]deferral
	// emitting is the tree whose emit is under way.
	emitting           RootID
	covered, uncovered []heldAck
	origins            map[RootID]Origin
	replays            map[string]awaitedReplay
}

type heldAck struct {
	id     value.Value
	origin Origin
	route  uint16
}

type deferral struct {
	checkpoint int64
	// releasesTime says that a bolt which keeps the tree may be waiting for the watermark.
	releasesTime bool
}

// UseCheckpoints is for the task's goroutine, while no other uses t.
func (t *AckTracker) UseCheckpoints(opts CheckpointOptions) {
	t.checkpoints = &treeCheckpoints{
		CheckpointOptions: opts, serial: t.serial,
		deferred: map[RootID]deferral{}, origins: map[RootID]Origin{}, replays: map[string]awaitedReplay{},
	}
	t.MaxPending, t.limit = opts.MaxPending, opts.MaxPending
	t.Untracked = opts.Untracked
	t.slowPath = true
}

func (c *treeCheckpoints) noteTree(root RootID, id value.Value, at instant.T) {
	c.emitting = root
	if c.AwaitReplays {
		c.noteOrigin(root, id, at)
	}
}

func (c *treeCheckpoints) isUndecided(root RootID) bool {
	beforeBarrier := (c.serial-uint64(root))&serialMask < serialMask/2
	return beforeBarrier && c.undecided > 0 && c.deferred[root&serialMask].checkpoint != c.checkpoint
}

func (c *treeCheckpoints) deferTree(root RootID, holdsTime bool) {
	if c.isUndecided(root) {
		c.undecided--
	}
	c.deferred[root&serialMask] = deferral{c.checkpoint, !holdsTime || c.deferred[root&serialMask].releasesTime}
}

// holdForCheckpoint notes the end of a tree, and reports whether its outcome waits for a checkpoint.
func (t *AckTracker) holdForCheckpoint(s *tree, root RootID, outcome Outcome) bool {
	c := t.checkpoints
	ack, list := heldAck{s.id, c.origins[root&serialMask], s.route}, &c.uncovered
	if c.isUndecided(root) {
		c.undecided--
		list = &c.covered
	}
	delete(c.deferred, root&serialMask)
	delete(c.origins, root&serialMask)
	if outcome != Acked {
		t.awaitReplay(ack)
	}
	if outcome != Acked || !c.HoldAcks {
		return false
	}
	*list = append(*list, ack)
	t.updateLimit()
	return true
}

func (t *AckTracker) updateLimit() {
	c := t.checkpoints
	t.limit = t.MaxPending - (len(c.covered)+len(c.uncovered))/max(c.HeldPerPending, 1)
}

func (t *AckTracker) endHeld(list *[]heldAck, outcome Outcome) {
	for _, ack := range *list {
		t.routes[ack.route-1].outcomes[outcome].Add(1)
		t.results = append(t.results, Result{ack.id, outcome})
		if outcome != Acked {
			t.awaitReplay(ack)
		}
	}
	*list = nil
	t.updateLimit()
}

// BeginCheckpoint divides the trees at a checkpoint. No tree begins while send sends its barrier.
func (t *AckTracker) BeginCheckpoint(checkpoint int64, send func()) {
	t.lock()
	defer t.unlock()
	c := t.checkpoints
	c.checkpoint, c.serial, c.undecided = checkpoint, t.serial, int(t.pending.n)
	if c.emitting != 0 && t.slot(c.emitting).is(c.emitting) {
		c.serial--
		c.undecided--
	}
	c.covered, c.uncovered = append(c.covered, c.uncovered...), nil
	send()
}

// ReleaseAcks ends the trees that the last checkpoint covers, which is now complete.
func (t *AckTracker) ReleaseAcks() {
	t.lock()
	defer t.unlock()
	t.endHeld(&t.checkpoints.covered, Acked)
}

// RollBack fails all trees that checkpoint base does not cover. No tree begins while enter starts the next run.
func (t *AckTracker) RollBack(base int64, enter func()) {
	t.lock()
	defer t.unlock()
	if c := t.checkpoints; c.checkpoint != 0 && c.checkpoint == base {
		t.endHeld(&c.covered, Acked)
	}
	t.failAll()
	t.checkpoints.undecided = 0
	enter()
}

// CheckpointStatus counts a spout task's trees.
type CheckpointStatus struct {
	// Undecided trees keep the spout's part of the last checkpoint waiting.
	Undecided int
	// Active trees are open and not deferred, or have ended and the spout has yet to hear of it.
	Active int
	// Uncovered trees are open, or wait for a checkpoint that has not begun.
	Uncovered int
	// Failures counts all trees that have not been acked.
	Failures int64
}

// CheckpointStatus needs UseCheckpoints.
func (t *AckTracker) CheckpointStatus() CheckpointStatus {
	t.lock()
	defer t.unlock()
	c, open := t.checkpoints, int(t.pending.n)
	return CheckpointStatus{
		Undecided: c.undecided,
		Active:    open - len(c.deferred) + len(t.results),
		Uncovered: open + len(c.uncovered),
		Failures:  c.failures,
	}
}
