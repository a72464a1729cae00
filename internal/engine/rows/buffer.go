package rows

import (
	"errors"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/valuewire"
)

// Side is one of a join's two inputs.
type Side int

// The sides.
const (
	Left Side = iota
	Right
)

// Other returns the opposite side.
func (s Side) Other() Side { return Right - s }

// pageBytes is the size from which rows move out of the key's own entry. So a key with many rows has few bytes to
// write when one is added, and a search reads only the pages of its period.
const pageBytes = 2 << 10

// Stored is the value of a table of buffers. A key's own entry has the latest rows of both sides. Each of its parts is
// a full page, in sides[Left].rows.
type Stored struct {
	sides    [2]list
	lastPart uint32
}

// A list has one side's rows in the order of their arrival: those of its pages, and then its own.
type list struct {
	pages []page
	rows  []byte
}

type page struct {
	part             uint32
	earliest, latest instant.T
}

// A Buffer is the rows of one key. It is valid for as long as its entry is.
type Buffer struct {
	Table *state.Table[Stored]
	Key   state.Key
	Entry *state.Entry[Stored]
}

// Add appends a copy of a row.
func (b Buffer) Add(side Side, row Row) {
	b.Table.MarkChanged(b.Entry)
	stored := &b.Entry.Value
	l := &stored.sides[side]
	l.rows = append(l.rows, row...)
	if len(l.rows) < pageBytes {
		return
	}
	stored.lastPart = max(stored.lastPart+1, 1)
	earliest, latest := period(l.rows)
	l.pages = append(l.pages, page{stored.lastPart, earliest, latest})
	b.Table.Edit(b.Key.WithPart(stored.lastPart)).Value.sides[Left].rows = l.rows
	l.rows = make([]byte, 0, pageBytes+pageBytes/8)
}

func period(rows []byte) (earliest, latest instant.T) {
	for earliest = instant.Last; len(rows) > 0; rows = rows[len(first(rows)):] {
		earliest, latest = min(earliest, Row(rows).Time()), max(latest, Row(rows).Time())
	}
	return earliest, latest
}

// Each calls visit for the rows of a side from one time through another, in the order of their arrival. With match, it
// marks them as matched.
func (b Buffer) Each(side Side, from, through instant.T, match bool, visit func(Row) error) error {
	each := func(e *state.Entry[Stored], rows []byte) error {
		for ; len(rows) > 0; rows = rows[len(first(rows)):] {
			row := first(rows)
			if at := row.Time(); at < from || at > through {
				continue
			} else if err := visit(row); err != nil {
				return err
			}
			if match && !row.Matched() {
				b.Table.MarkChanged(e)
				row.SetMatched()
			}
		}
		return nil
	}
	l := &b.Entry.Value.sides[side]
	for _, p := range l.pages {
		if p.earliest <= through && p.latest >= from {
			e := b.Table.Find(b.Key.WithPart(p.part))
			if err := each(e, e.Value.sides[Left].rows); err != nil {
				return err
			}
		}
	}
	return each(b.Entry, l.rows)
}

// Earliest returns the earliest time among a side's rows, or instant.Last if it has none.
func (b Buffer) Earliest(side Side) instant.T {
	l := &b.Entry.Value.sides[side]
	earliest, _ := period(l.rows)
	for _, p := range l.pages {
		earliest = min(earliest, p.earliest)
	}
	return earliest
}

// EarliestFrom is Earliest among the rows from a time on.
func (b Buffer) EarliestFrom(side Side, from instant.T) instant.T {
	l, earliest := &b.Entry.Value.sides[side], instant.Last
	for _, p := range l.pages {
		if p.earliest >= from {
			earliest = min(earliest, p.earliest)
		}
	}
	_ = b.Each(side, from, earliest-1, false, func(row Row) error {
		earliest = min(earliest, row.Time())
		return nil
	})
	return earliest
}

// Has reports whether a side has any row.
func (b Buffer) Has(side Side) bool {
	l := &b.Entry.Value.sides[side]
	return len(l.rows)+len(l.pages) > 0
}

// DropBefore removes a side's rows with an earlier time.
func (b Buffer) DropBefore(side Side, bound instant.T) {
	b.Table.MarkChanged(b.Entry)
	l := &b.Entry.Value.sides[side]
	l.rows = without(l.rows, bound)
	kept := l.pages[:0]
	for _, p := range l.pages {
		switch key := b.Key.WithPart(p.part); {
		case p.latest < bound:
			b.Table.Remove(b.Table.Find(key))
			continue
		case p.earliest < bound:
			rows := &b.Table.Edit(key).Value.sides[Left].rows
			*rows = without(*rows, bound)
			p.earliest, _ = period(*rows)
		}
		kept = append(kept, p)
	}
	l.pages = kept
}

// without overwrites nothing, since strings that were emitted may still point into rows.
func without(rows []byte, bound instant.T) (kept []byte) {
	for len(rows) > 0 && Row(rows).Time() < bound {
		rows = rows[len(first(rows)):]
	}
	if earliest, _ := period(rows); len(rows) > 0 && earliest >= bound {
		return rows
	}
	for ; len(rows) > 0; rows = rows[len(first(rows)):] {
		if Row(rows).Time() >= bound {
			kept = append(kept, first(rows)...)
		}
	}
	return kept
}

// AppendState implements state.Appender. The form is [last part, left pages, left rows, right pages, right rows], where
// the pages are a flat list of part, earliest and latest time.
func (s *Stored) AppendState(buf []byte) []byte {
	buf = valuewire.AppendCompactInt(valuewire.AppendListHeader(buf, 5), int64(s.lastPart))
	for _, l := range &s.sides {
		buf = valuewire.AppendListHeader(buf, 3*len(l.pages))
		for _, p := range l.pages {
			for _, n := range [...]int64{int64(p.part), int64(p.earliest ^ instant.Epoch), int64(p.latest ^ instant.Epoch)} {
				buf = valuewire.AppendCompactInt(buf, n)
			}
		}
		count := 0
		for rest := l.rows; len(rest) > 0; rest = rest[len(first(rest)):] {
			count++
		}
		buf = append(valuewire.AppendListHeader(buf, count), l.rows...)
	}
	return buf
}

// MarshalMsgpack implements msgpack.Marshaler.
func (s *Stored) MarshalMsgpack() ([]byte, error) { return s.AppendState(nil), nil }

// UnmarshalMsgpack implements msgpack.Unmarshaler.
func (s *Stored) UnmarshalMsgpack(data []byte) error {
	var fields struct {
		_msgpack   struct{} `msgpack:",as_array"`
		LastPart   uint32
		LeftPages  []int64
		Left       []msgpack.RawMessage
		RightPages []int64
		Right      []msgpack.RawMessage
	}
	if err := msgpack.Unmarshal(data, &fields); err != nil {
		return err
	}
	s.lastPart = fields.LastPart
	return errors.Join(s.sides[Left].read(fields.LeftPages, fields.Left), s.sides[Right].read(fields.RightPages, fields.Right))
}

func (l *list) read(pages []int64, rows []msgpack.RawMessage) error {
	for ; len(pages) >= 3; pages = pages[3:] {
		l.pages = append(l.pages, page{uint32(pages[0]), instant.T(pages[1]) ^ instant.Epoch, instant.T(pages[2]) ^ instant.Epoch})
	}
	for _, row := range rows {
		if err := Check(row); err != nil {
			return err
		}
		l.rows = append(l.rows, row...)
	}
	return nil
}
