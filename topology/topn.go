package topology

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/rows"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/model"
)

// Ranking says how the tuples of a key are ranked, and what is emitted for the best.
type Ranking struct {
	// Before reports whether a ranks ahead of b. Of two rows that rank the same, the one that came first stays ahead.
	Before func(a, b Row) bool
	Emit   func(r Ranked, out *Collector) error
}

// Ranked is one of a key's best rows.
type Ranked struct {
	Key Key
	// Rank counts from 1.
	Rank int
	Row  Row
	// Start, End and Early are those of the [Window], in a [WindowTopN].
	Start, End time.Time
	Early      bool
}

// maxRanks bounds the work for one tuple, and the size of a key's state.
const maxRanks = 10_000

// TopN returns the constructor of a bolt that keeps the n best tuples of each key. When a tuple gets among them, Emit is
// called for it, and for each row that it has pushed down to another rank within n. So a sink that overwrites by key and
// rank always has the present ranking. Under a [Global] grouping there is one ranking for all tuples.
//
// [ExpireAfter] forgets a key's ranking when it has not changed for that long.
func TopN(n int, ranking Ranking, options ...StateOption) func() Bolt {
	return operatorFactory(func() operator { return &topN{ranker: ranker{Ranking: ranking, n: n}, options: options} }).newBolt
}

// WindowTopN returns the constructor of a bolt that emits the n best tuples of each key and window when the window
// closes, the best first.
func WindowTopN(windows Windows, n int, ranking Ranking) func() Bolt {
	return operatorFactory(func() operator {
		w := &windowTopN{ranker: ranker{Ranking: ranking, n: n}}
		w.Windows, w.Aggregate = windows, Aggregate[rows.List]{Add: w.add, Merge: w.merge, Emit: w.emit}
		w.clone = slices.Clone[rows.List]
		return w
	}).newBolt
}

// ranker keeps lists of rows in the order of their ranks.
type ranker struct {
	Ranking
	n     int
	codec *rowCodec
	// newcomer shows the row that is to be placed, and stored the one that it is compared with.
	newcomer, stored rowView
}

func (r *ranker) validate() (p problems) {
	p.require(r.n > 0 && r.n <= maxRanks, "a ranking has from 1 to %d rows, and not %d", maxRanks, r.n)
	p.require(r.Before != nil && r.Emit != nil, "the ranking needs a Before and an Emit")
	return p
}

func (r *ranker) open(task *Task) {
	r.codec = newRowCodec(task, func(_, _ string) bool { return true })
}

func (r *ranker) decode(row rows.Row) Row { return r.codec.decode(row, &r.stored) }

// place returns the position that a row would get, which is n or more if it is not among the best.
func (r *ranker) place(list rows.List, row Row) int {
	low, high := 0, min(len(list), r.n)
	// Most tuples of a long stream lose to the last row.
	if high == r.n && !r.Before(row, r.decode(list[high-1])) {
		return r.n
	} else if high == r.n {
		high--
	}
	for low < high {
		if middle := (low + high) / 2; r.Before(row, r.decode(list[middle])) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

func (r *ranker) insert(list *rows.List, at int, row rows.Row) {
	*list = slices.Insert((*list)[:min(len(*list), r.n-1)], at, row)
}

func (r *ranker) encode(in Tuple) rows.Row {
	return slices.Clone(r.codec.encode(in, flow.Tuple(in).Time()))
}

type topN struct {
	ranker
	options []StateOption
	best    *State[rows.List]
}

func (t *topN) validate([]model.Input) []error { return t.ranker.validate() }

func (*topN) declare(*blueprint.Component) {}

func (t *topN) Open(task *Task) error {
	if err := validateInTask(t, task); err != nil {
		return err
	}
	t.open(task)
	t.best = NewState[rows.List](task, "ranking", t.options...)
	return nil
}

// Execute changes the ranking last, so that a tuple whose Emit has failed can be retried.
func (t *topN) Execute(in Tuple, out *Collector) error {
	key, row := in.Key(), t.newcomer.show(in)
	var list rows.List
	e := t.best.table.Find(state.Key(key))
	if e != nil {
		list = e.Value
	}
	at := t.place(list, row)
	if at >= t.n {
		return nil
	}
	err := t.Emit(Ranked{Key: key, Rank: at + 1, Row: row}, out)
	for i := at; err == nil && i < min(len(list), t.n-1); i++ {
		err = t.Emit(Ranked{Key: key, Rank: i + 2, Row: t.decode(list[i])}, out)
	}
	if err == nil {
		t.insert(t.best.edit(key, e), at, t.encode(in))
	}
	return err
}

type windowTopN struct {
	windowed[rows.List]
	ranker ranker
}

func (w *windowTopN) validate(inputs []model.Input) []error {
	return append(w.ranker.validate(), w.windowed.validate(inputs)...)
}

func (w *windowTopN) Open(task *Task) error {
	if err := validateInTask(w, task); err != nil {
		return err
	}
	w.ranker.open(task)
	return w.windowed.Open(task)
}

func (w *windowTopN) add(list *rows.List, in Tuple) error {
	if at := w.ranker.place(*list, w.ranker.newcomer.show(in)); at < w.ranker.n {
		w.ranker.insert(list, at, w.ranker.encode(in))
	}
	return nil
}

func (w *windowTopN) merge(earlier *rows.List, later rows.List) {
	r := &w.ranker
	for _, row := range later {
		at := r.place(*earlier, r.codec.decode(row, &r.newcomer))
		if at >= r.n {
			return
		}
		r.insert(earlier, at, row)
	}
}

func (w *windowTopN) emit(window Window, list rows.List, out *Collector) (err error) {
	for i := 0; err == nil && i < min(len(list), w.ranker.n); i++ {
		err = w.ranker.Emit(Ranked{window.Key, i + 1, w.ranker.decode(list[i]), window.Start, window.End, window.Early}, out)
	}
	return err
}
