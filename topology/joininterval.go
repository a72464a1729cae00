package topology

import (
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/rows"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/model"
)

// intervalJoin keeps each row until the watermark has passed the last time at which a partner can lie.
type intervalJoin struct {
	joiner
	lower, upper time.Duration
}

// maxInterval keeps sums of the bounds from overflowing.
const maxInterval = 100 * 365 * 24 * time.Hour

func (j *intervalJoin) validate(inputs []model.Input) []error {
	p := j.joiner.validate(inputs)
	p.require(j.lower <= j.upper, "the interval's lower bound, %v, is above its upper bound, %v", j.lower, j.upper)
	p.require(j.lower.Abs() <= maxInterval && j.upper.Abs() <= maxInterval, "the interval reaches further than 100 years; use RegularJoin")
	return p
}

func (*intervalJoin) declare(c *blueprint.Component) { c.EventTime = true }

func (j *intervalJoin) Open(task *Task) error {
	if err := validateInTask(j, task); err != nil {
		return err
	}
	j.open(task, EventTime, j.expire)
	return nil
}

// reach returns how far a partner may lie before and after a row of this side.
func (j *intervalJoin) reach(side rows.Side) (lower, upper time.Duration) {
	if side == rows.Left {
		return j.lower, j.upper
	}
	return -j.upper, -j.lower
}

// lifetime is how far the watermark must pass a row's time for the row to go.
func (j *intervalJoin) lifetime(side rows.Side) time.Duration {
	_, upper := j.reach(side)
	return max(upper, 0) + 1
}

// dueOf returns the deadline for a side's earliest row. If nothing is to be emitted for it, the deadline is later, so
// that a busy key drops many rows at once.
func (j *intervalJoin) dueOf(side rows.Side, earliest instant.T) instant.T {
	due := earliest.Add(j.lifetime(side))
	if !j.isOuter(side) {
		return due.Add(j.lifetime(side) / 4)
	}
	return due
}

func (j *intervalJoin) Execute(in Tuple, out *Collector) error {
	at, err := j.timeOf(in, 2*max(j.lower.Abs(), j.upper.Abs())+2, out)
	if at == 0 {
		return err
	} else if at < j.watermark() {
		j.handleLateRow(in, out)
		return nil
	}
	side := j.side(in)
	key, joinable, err := j.joinableKey(in, side, out)
	if !joinable {
		return err
	}
	lower, upper := j.reach(side)
	e, matched, err := j.joinWithStored(key, side, in, at.Add(lower), at.Add(upper), out)
	if err == nil {
		j.dueBy(j.add(key, e, side, in, at, matched), j.dueOf(side, at))
	}
	return err
}

func (j *intervalJoin) expire(b rows.Buffer, due instant.T, out *Collector) error {
	now, next := max(due, j.store.Times[state.EventTime]), instant.T(0)
	for _, side := range []rows.Side{rows.Left, rows.Right} {
		last := now.Add(-j.lifetime(side))
		if j.isOuter(side) {
			err := b.Each(side, 0, last, false, func(row rows.Row) error {
				if row.Matched() {
					return nil
				}
				return j.emitDue(joinedOf(b.Key, side, j.decode(side, row), j.missing(side.Other())), row.Time().Add(j.lifetime(side)-1), out)
			})
			if err != nil {
				return err
			}
		}
		b.DropBefore(side, last.Add(1))
		if b.Has(side) {
			next = instant.Earlier(next, j.dueOf(side, b.Earliest(side)))
		}
	}
	j.reschedule(b, next)
	return nil
}
