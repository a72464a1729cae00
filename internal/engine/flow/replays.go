package flow

import (
	"cmp"
	"maps"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// A failed tree holds the spout's watermark back, so that its replay is not late. That lasts until its message id
// is emitted again, or for replayWaitTicks.
const (
	replayWaitTicks   = 2 * TicksPerTimeout
	maxAwaitedReplays = 1 << 20
)

// Origin places a record in its spout's input. A replay takes over the Checkpoint of the tree that has failed.
type Origin struct {
	// Time is the record's event time, or 0 if the spout has set none.
	Time instant.T
	// Checkpoint is the first checkpoint whose barrier has followed the record.
	Checkpoint int64
}

// Earlier returns the earlier time and the earlier checkpoint of two origins. A field that is 0 does not count.
func (o Origin) Earlier(other Origin) Origin {
	return Origin{
		Time:       instant.Earlier(o.Time, other.Time),
		Checkpoint: min(cmp.Or(o.Checkpoint, other.Checkpoint), cmp.Or(other.Checkpoint, o.Checkpoint)),
	}
}

type awaitedReplay struct {
	origin Origin
	tick   uint32
}

func (c *treeCheckpoints) noteOrigin(root RootID, id value.Value, at instant.T) {
	origin := Origin{Checkpoint: c.checkpoint + 1}
	if at.InRange() {
		origin.Time = at
	}
	if len(c.replays) > 0 {
		key := string(valuewire.Append(nil, id))
		origin.Checkpoint = cmp.Or(c.replays[key].origin.Checkpoint, origin.Checkpoint)
		delete(c.replays, key)
	}
	c.origins[root&serialMask] = origin
}

func (t *AckTracker) awaitReplay(ack heldAck) {
	t.checkpoints.failures++
	if c := t.checkpoints; c.AwaitReplays && len(c.replays) < maxAwaitedReplays {
		c.replays[string(valuewire.Append(nil, ack.id))] = awaitedReplay{ack.origin, t.Clock.Now()}
	}
}

// EarliestUnprocessed returns the earliest origin of the trees that may yet be replayed.
func (t *AckTracker) EarliestUnprocessed() (earliest Origin) {
	t.lock()
	defer t.unlock()
	c, now := t.checkpoints, t.Clock.Now()
	if c == nil {
		return earliest
	}
	for root, origin := range c.origins {
		if !c.deferred[root].releasesTime {
			earliest = earliest.Earlier(origin)
		}
	}
	maps.DeleteFunc(c.replays, func(_ string, r awaitedReplay) bool { return now-r.tick > replayWaitTicks })
	for _, r := range c.replays {
		earliest = earliest.Earlier(r.origin)
	}
	return earliest
}
