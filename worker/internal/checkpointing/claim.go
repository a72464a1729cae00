package checkpointing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
)

// claim finds the checkpoint to start from, and fences every earlier coordinator.
func (c *coordinator) claim() (err error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	c.log, err = c.participant.openLog()
	if err != nil {
		return err
	}
	c.update(func() { c.stats.Location = c.log.String() })
	head, err := c.readHead(ctx)
	if err != nil {
		clear(c.damaged) // the files may be put back
		return err
	}
	base := head.Latest
	if base == nil && c.participant.savepointLocation() != "" {
		base, err = c.readSavepoint(ctx)
		if err != nil {
			return err
		}
		// Sinks tell transactions apart by their numbers, so these go on from the old topology's.
		last, err := c.lastNumber(ctx, base)
		if err != nil {
			return err
		}
		head.ID, c.command.Imported = max(head.ID, last), true
	}
	if err := c.checkComponents(base); err != nil {
		return err
	}
	c.lastEntry, err = c.log.Claim(ctx, head, c.writer())
	if err != nil {
		return err
	}
	c.retained = head.Retained
	c.latest = head.Latest
	c.command.Attempt = c.lastEntry
	if base != nil {
		c.command.Base = base.ID
		c.participant.Logger.Info("restoring a checkpoint", "checkpoint", base.ID, "taken", base.Time)
		c.update(func() {
			c.stats.ID = base.ID
			c.stats.TimeMillis = base.Time.UnixMilli()
			c.stats.Imported = c.command.Imported
		})
	}
	c.update(func() { c.stats.Error = "" })
	keep := slices.AppendSeq(append([]int64{c.lastEntry}, c.retained...), maps.Keys(c.damaged))
	for id, why := range c.damaged {
		c.participant.Report(fmt.Errorf("checkpoint %d is damaged, so the topology goes back to checkpoint %d, and sinks may get again what came after that: %w", id, c.command.Base, why))
	}
	clear(c.damaged)
	_ = c.prune(ctx, keep) // The restore deals with missing files.
	return nil
}

// readHead checks the log against what the workers and Nimbus remember, since an entry that is lost from the end of
// the log leaves no trace in it.
func (c *coordinator) readHead(ctx context.Context) (checkpoint.Head, error) {
	attempt, complete := c.highestSeen()
	head, err := c.log.Head(ctx, c.damaged)
	switch {
	case err != nil:
		return head, err
	case head.Latest == nil && complete > 0:
		return head, fmt.Errorf("%v has none of the topology's checkpoints, though number %d was taken, so the topology waits; "+
			"mount the folder or put the files back, and see that all hosts share %s; or else kill the topology and submit it with --fresh", c.log, complete, conf.CheckpointDir.Name)
	case head.ID < complete:
		c.damaged[complete] = fmt.Errorf("it is missing from %v", c.log)
	}
	head.ID = max(head.ID, attempt, complete)
	return head, nil
}

func (c *coordinator) readSavepoint(ctx context.Context) (*checkpoint.Manifest, error) {
	from, err := c.participant.openSavepoint()
	if err != nil {
		return nil, err
	}
	return from.Newest(ctx)
}

// checkComponents refuses to lose the state of a component that new code lacks.
func (c *coordinator) checkComponents(base *checkpoint.Manifest) error {
	if base == nil || conf.CheckpointDropUnknown.Get(c.participant.Conf) {
		return nil
	}
	for _, p := range base.Snapshots {
		if !p.Empty() && !c.graph.Has(p.Component) {
			return fmt.Errorf("checkpoint %d has state of %q, which this topology lacks; keep the component's id, set %s to drop that state, or submit with --fresh to drop all",
				base.ID, p.Component, conf.CheckpointDropUnknown.Name)
		}
	}
	return nil
}

// lastNumber returns the highest number that a savepoint's topology has used, as far as its log can be found.
// It may have run on after the savepoint.
func (c *coordinator) lastNumber(ctx context.Context, saved *checkpoint.Manifest) (int64, error) {
	from, err := c.participant.openSavepoint()
	if err != nil {
		return 0, err
	}
	origin, err := c.participant.Open(c.participant.Dir, cmp.Or(saved.Lineage, saved.Topology))
	if err != nil {
		return 0, err
	}
	last := saved.ID
	for _, log := range []*checkpoint.Log{from, origin} {
		ids, err := log.IDs(ctx)
		if err != nil {
			return 0, err
		}
		last = slices.Max(append(ids, last))
	}
	return last, nil
}

func (c *coordinator) writer() checkpoint.Writer {
	s := c.participant.Storage
	return checkpoint.Writer{Topology: c.participant.TopologyID, Lineage: s.Lineage, Generation: s.Generation, Epoch: c.epoch}
}
