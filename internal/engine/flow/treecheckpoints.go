package flow

import (
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// Acks and checkpoints
//
// A spout that is told of an ack may delete the record at its source. So with checkpoints on, it must not be told
// until the tree's effects are in a complete checkpoint, which is then said to cover the tree.
//
//  1. BeginCheckpoint sends the spout's barrier, and no tree starts meanwhile. The trees that are open at that
//     moment are undecided.
//  2. The tuples of such a tree reach every task ahead of the barrier. So the checkpoint covers it, unless it
//     fails, or a bolt keeps one of its tuples past the barrier. That bolt sends KeptPastBarrier, and the tree is
//     deferred.
//  3. The spout's snapshot waits until no tree is undecided: each has ended or has been deferred.
//  4. An acked tree that was deferred, or that started after the barrier, is uncovered. The next checkpoint covers
//     it.
//  5. When the checkpoint is complete, ReleaseAcks hands the covered trees to the spout. A rollback fails every
//     tree that the restored checkpoint does not cover, so that the spout replays it.
//
// Simply waiting for all open trees to end would deadlock: a join may keep a tuple for a partner that is behind
// the barrier.

// CheckpointOptions say how an AckTracker takes part in checkpoints.
type CheckpointOptions struct {
	// HoldAcks delays each ack until a complete checkpoint covers its tree.
	HoldAcks bool
	// HeldPerPending is how many held acks count as one open tree against MaxPending.
	HeldPerPending int
	MaxPending     int
	Untracked      bool
	// AwaitReplays makes open and failed trees count for [AckTracker.EarliestUnprocessed].
	AwaitReplays bool
}

// treeCheckpoints is what an AckTracker adds while checkpoints are on. Its maps of trees are indexed by serial
// number.
type treeCheckpoints struct {
	CheckpointOptions
	// checkpoint is the last checkpoint whose barrier was sent.
	checkpoint int64
	// serial is the serial number of the last tree that started before that barrier.
	serial   uint64
	failures int64
	// undecided counts the trees from before the barrier that have neither ended nor been deferred.
	undecided int
	// deferred has the open trees that a bolt has kept past a barrier.
	deferred map[RootID]deferral
	// emitting is the tree whose emit is under way, or 0.
	emitting RootID
	// covered and uncovered are the held acks, by whether the last checkpoint covers their trees.
	covered, uncovered []heldAck
	// origins and replays are used with AwaitReplays. replays has the failed trees, by their encoded message ids.
	origins map[RootID]Origin
	replays map[string]awaitedReplay
}

// heldAck is an acked tree whose Result waits for a checkpoint.
type heldAck struct {
	id     value.Value
	origin Origin
	route  uint16
}

type deferral struct {
	// checkpoint is the last checkpoint that the tree has missed.
	checkpoint int64
	// releasesTime says that the tree must not hold the watermark back, since the bolt that keeps its tuple may be
	// waiting for that watermark.
	releasesTime bool
}

// UseCheckpoints turns checkpoints on. Call it on the task's goroutine, while no other uses t.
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

// holdForCheckpoint notes the end of a tree, and reports whether its Result waits for a checkpoint.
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

// BeginCheckpoint divides the trees into those before a checkpoint's barrier and those after it. send sends the
// barrier, and no tree starts while it runs.
func (t *AckTracker) BeginCheckpoint(checkpoint int64, send func()) {
	t.lock()
	defer t.unlock()
	c := t.checkpoints
	c.checkpoint, c.serial, c.undecided = checkpoint, t.serial, int(t.pending.n)
	// The tuples of an emit that is under way may fall behind the barrier, so its tree counts as a later one.
	if c.emitting != 0 && t.slot(c.emitting).is(c.emitting) {
		c.serial--
		c.undecided--
	}
	c.covered, c.uncovered = append(c.covered, c.uncovered...), nil
	send()
}

// ReleaseAcks queues the results of the trees that the last checkpoint covers. Call it when that checkpoint is
// complete.
func (t *AckTracker) ReleaseAcks() {
	t.lock()
	defer t.unlock()
	t.endHeld(&t.checkpoints.covered, Acked)
}

// RollBack fails all trees that checkpoint base does not cover. enter starts the next attempt, and no tree starts
// while it runs.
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
	// Undecided counts the trees that the spout's snapshot for the last checkpoint still waits for.
	Undecided int
	// Active counts the trees that are open and not deferred, and those whose Result has not been taken.
	Active int
	// Uncovered counts the trees that are open, or whose acks wait for a checkpoint that has not begun.
	Uncovered int
	// Failures counts all trees that have failed or timed out.
	Failures int64
}

// CheckpointStatus returns the current counts. UseCheckpoints must have been called.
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
