package topology

import (
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/model"
)

// Deduplicate returns the constructor of a bolt that passes the first tuple of each key on unchanged, and drops the
// others that come within this time of it. Subscribe the bolt with a [Fields] grouping by what identifies a record, and
// declare the fields of its input as its own. Its metric "duplicates" counts the tuples that it drops.
//
// To keep the last tuple of each key instead, use [TopN] with one row.
func Deduplicate(clock Clock, within time.Duration) func() Bolt {
	return operatorFactory(func() operator { return &deduplicator{clock: clock, within: within} }).newBolt
}

// deduplicator stores nothing for a key but the deadline at which it is forgotten.
type deduplicator struct {
	eventTimeInput
	clock      Clock
	within     time.Duration
	seen       *state.Table[struct{}]
	duplicates *Metric
}

func (d *deduplicator) validate(inputs []model.Input) []error {
	var p problems
	p.require(d.clock == EventTime || d.clock == ProcessingTime, "the clock is neither topology.EventTime nor topology.ProcessingTime")
	p.require(d.within > 0 && d.within <= maxInterval, "the time within which tuples count as duplicates must be above 0, and at most 100 years")
	for _, in := range inputs {
		p.require(in.Grouping.Kind == model.Fields && len(in.Grouping.Fields) > 0, "it must read %q by a Fields grouping, or it would take all tuples for duplicates", in.Component)
	}
	return p
}

func (d *deduplicator) declare(c *blueprint.Component) { c.EventTime = d.clock == EventTime }

func (d *deduplicator) Open(task *Task) error {
	if err := validateInTask(d, task); err != nil {
		return err
	}
	d.store, d.duplicates = task.store(), task.Metric("duplicates")
	if d.clock == EventTime {
		d.eventTimeInput = newEventTimeInput(task)
	}
	d.seen = newTimedTable(task, "seen", d.clock, func(e *state.Entry[struct{}], _ instant.T, _ *Collector) error {
		d.seen.Remove(e)
		return nil
	})
	return nil
}

func (d *deduplicator) Execute(in Tuple, out *Collector) (err error) {
	at := d.store.Times[state.ProcessingTime]
	if d.clock == EventTime {
		at, err = d.timeOf(in, d.within, out)
		if at == 0 {
			return err
		}
	}
	key := flow.Tuple(in).Key()
	switch e := d.seen.Find(key); {
	case e != nil && at < e.Due():
		d.duplicates.Add(1)
	case d.clock == EventTime && at < d.watermark():
		// Its key may have been forgotten, so it cannot be told from a duplicate.
		d.handleLate(in, out, "its event time is before", "")
	default:
		out.Emit(publicValues(flow.Tuple(in).Values())...)
		d.seen.SetDue(d.seen.Edit(key), at.Add(d.within))
	}
	return nil
}
