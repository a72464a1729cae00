package topology

import (
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/rows"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/model"
)

type regularJoin struct {
	joiner
	ttl time.Duration
}

func (j *regularJoin) validate(inputs []model.Input) []error {
	p := j.joiner.validate(inputs)
	p.require(j.Kind == Inner, "a RegularJoin can never tell that a row has no partner; for an outer join, use IntervalJoin")
	return p
}

func (*regularJoin) declare(*blueprint.Component) {}

func (j *regularJoin) Open(task *Task) error {
	if err := validateInTask(j, task); err != nil {
		return err
	}
	if j.ttl == 0 {
		j.open(task, ProcessingTime, nil)
		return nil
	}
	j.open(task, ProcessingTime, func(b rows.Buffer, _ instant.T, _ *Collector) error {
		b.DropBefore(rows.Left, instant.Last)
		b.DropBefore(rows.Right, instant.Last)
		j.reschedule(b, 0)
		return nil
	})
	return nil
}

func (j *regularJoin) Execute(in Tuple, out *Collector) error {
	side := j.side(in)
	key, joinable, err := j.joinableKey(in, side, out)
	if !joinable {
		return err
	}
	e, _, err := j.joinWithStored(key, side, in, 0, instant.Last, out)
	if err != nil {
		return err
	}
	b := j.add(key, e, side, in, min(flow.Tuple(in).Time(), instant.Last-1), false)
	if j.ttl != 0 {
		j.table.SetDue(b.Entry, j.store.Times[state.ProcessingTime].Add(j.ttl))
	}
	return nil
}
