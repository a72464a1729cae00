package topology

import (
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/rows"
	"github.com/gale/gale/internal/model"
)

// windowJoin stores each row once, however many windows have it. A key's deadline is the end of its next window.
type windowJoin struct {
	joiner
	Windows
}

func (j *windowJoin) validate(inputs []model.Input) []error {
	p := append(j.joiner.validate(inputs), j.Windows.validate()...)
	p.require(j.clock == EventTime && !j.rule.Session, "the windows of a join must be tumbling or sliding ones in event time")
	p.require(j.lateness == 0 && j.early == 0, "the windows of a join take no allowed lateness and no early results")
	return p
}

func (j *windowJoin) declare(c *blueprint.Component) { j.Windows.declare(c) }

func (j *windowJoin) Open(task *Task) error {
	if err := validateInTask(j, task); err != nil {
		return err
	}
	j.open(task, EventTime, j.close)
	return nil
}

func (j *windowJoin) Execute(in Tuple, out *Collector) error {
	at, err := j.timeOf(in, j.rule.Margin(), out)
	if at == 0 {
		return err
	}
	switch lastEnd := j.rule.LastStart(at).Add(j.rule.Size); {
	case lastEnd <= at:
		return nil // It lies between two windows.
	case lastEnd <= j.watermark():
		j.handleLate(in, out, "its windows had closed at", "")
		return nil
	}
	side := j.side(in)
	if key, ok := j.keyOf(in, out); ok && (j.isOuter(side) || !hasNull(key)) {
		j.dueBy(j.add(key, nil, side, in, at, false), j.rule.FirstEndAfter(max(at, j.watermark())))
	}
	return nil
}

func (j *windowJoin) close(b rows.Buffer, end instant.T, out *Collector) error {
	start := end.Add(-j.rule.Size)
	emit := func(left, right Row) error {
		return j.emitDue(Joined{Key(b.Key), left, right, start.Time(), end.Time()}, end-1, out)
	}
	hasLeft, matches := false, !hasNull(b.Key)
	err := b.Each(rows.Left, start, end-1, false, func(row rows.Row) error {
		left, hasRight := j.decode(rows.Left, row), false
		if !matches {
			return emit(left, j.missing(rows.Right))
		}
		hasLeft = true
		err := b.Each(rows.Right, start, end-1, false, func(row rows.Row) error {
			hasRight = true
			return emit(left, j.decode(rows.Right, row))
		})
		if !hasRight && j.isOuter(rows.Left) {
			return emit(left, j.missing(rows.Right))
		}
		return err
	})
	if err == nil && !hasLeft && j.isOuter(rows.Right) {
		err = b.Each(rows.Right, start, end-1, false, func(row rows.Row) error { return emit(j.missing(rows.Left), j.decode(rows.Right, row)) })
	}
	if err != nil {
		return err
	}
	nextStart := j.rule.FirstEndAfter(end).Add(-j.rule.Size)
	b.DropBefore(rows.Left, nextStart)
	b.DropBefore(rows.Right, nextStart)
	j.reschedule(b, j.rule.FirstEndAfter(max(end, min(b.Earliest(rows.Left), b.Earliest(rows.Right)))))
	return nil
}
