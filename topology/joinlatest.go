package topology

import (
	"cmp"
	"slices"
	"sort"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/rows"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/model"
)

// latestJoin keeps a key's latest right row. In event time it also keeps the rows that the watermark has not passed.
type latestJoin struct {
	joiner
	clock Clock
	// sorted is room for each side's rows that the watermark has passed.
	sorted [2][]rows.Row
}

func (j *latestJoin) validate(inputs []model.Input) []error {
	p := j.joiner.validate(inputs)
	p.require(j.clock == EventTime || j.clock == ProcessingTime, "the clock is neither topology.EventTime nor topology.ProcessingTime")
	p.require(!j.isOuter(rows.Right), "a LatestJoin emits only for left rows, so its kind is Inner or LeftOuter")
	return p
}

func (j *latestJoin) declare(c *blueprint.Component) { c.EventTime = j.clock == EventTime }

func (j *latestJoin) Open(task *Task) error {
	if err := validateInTask(j, task); err != nil {
		return err
	} else if j.clock == EventTime {
		j.open(task, EventTime, j.joinPassed)
	} else {
		j.open(task, ProcessingTime, nil)
	}
	return nil
}

func (j *latestJoin) Execute(in Tuple, out *Collector) error {
	side := j.side(in)
	key, joinable, err := j.joinableKey(in, side, out)
	switch {
	case !joinable:
		return err
	case side == rows.Right && (j.clock != EventTime || flow.Tuple(in).Time() == 0):
		j.replace(key, in)
		return nil
	case j.clock != EventTime:
		return j.lookUp(key, in, out)
	}
	at, err := j.timeOf(in, 1, out)
	if at == 0 {
		return err
	} else if side == rows.Left && at < j.watermark() {
		j.handleLateRow(in, out)
		return nil
	}
	j.dueBy(j.add(key, nil, side, in, at, false), at+1)
	return nil
}

// replace makes a tuple its key's only right row. In event time it has no time, and so counts for all left rows.
func (j *latestJoin) replace(key state.Key, in Tuple) {
	e := j.table.Edit(key)
	rows.Buffer{Table: j.table, Key: key, Entry: e}.DropBefore(rows.Right, instant.Last)
	j.add(key, e, rows.Right, in, min(flow.Tuple(in).Time(), instant.Last-1), false)
}

func (j *latestJoin) lookUp(key state.Key, in Tuple, out *Collector) error {
	right := j.missing(rows.Right)
	if e := j.table.Find(key); e != nil {
		_ = rows.Buffer{Table: j.table, Key: key, Entry: e}.Each(rows.Right, 0, instant.Last, false, func(row rows.Row) error {
			right = j.decode(rows.Right, row)
			return nil
		})
	}
	if right.IsMissing() && j.Kind == Inner {
		return nil
	}
	return j.Emit(Joined{Key: Key(key), Left: j.views[rows.Left].show(in), Right: right}, out)
}

// joinPassed emits the left rows that the watermark has passed, in the order of their times.
func (j *latestJoin) joinPassed(b rows.Buffer, due instant.T, out *Collector) error {
	now := max(due, j.watermark())
	versions := j.passed(b, rows.Right, now)
	for _, left := range j.passed(b, rows.Left, now) {
		joined := Joined{Key: Key(b.Key), Left: j.decode(rows.Left, left), Right: j.missing(rows.Right)}
		if n := sort.Search(len(versions), func(i int) bool { return versions[i].Time() > left.Time() }); n > 0 {
			joined.Right = j.decode(rows.Right, versions[n-1])
		} else if j.Kind == Inner {
			continue
		}
		if err := j.emitDue(joined, left.Time(), out); err != nil {
			return err
		}
	}
	b.DropBefore(rows.Left, now)
	if len(versions) > 1 {
		latest := versions[len(versions)-1]
		b.DropBefore(rows.Right, now)
		b.Add(rows.Right, latest)
	}
	next := instant.T(0)
	for _, side := range []rows.Side{rows.Left, rows.Right} {
		if earliest := b.EarliestFrom(side, now); earliest != instant.Last {
			next = instant.Earlier(next, earliest+1)
		}
	}
	j.reschedule(b, next)
	return nil
}

// passed returns a side's rows before now, by their times, and those of one time by their arrival.
func (j *latestJoin) passed(b rows.Buffer, side rows.Side, now instant.T) []rows.Row {
	found := j.sorted[side][:0]
	_ = b.Each(side, 0, now-1, false, func(row rows.Row) error {
		found = append(found, row)
		return nil
	})
	slices.SortStableFunc(found, func(a, b rows.Row) int { return cmp.Compare(a.Time(), b.Time()) })
	j.sorted[side] = found
	return found
}
