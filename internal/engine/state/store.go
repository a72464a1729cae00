// Package state holds a bolt task's keyed state: tables of Go values in memory,
// with deadlines, snapshots that are taken while the task runs on, and a disk behind them if asked.
package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/java/javahash"
)

// TimeDomain says what a table's deadlines are held against.
type TimeDomain uint8

// The clocks.
const (
	NoTimers TimeDomain = iota
	ProcessingTime
	EventTime
	domainCount
)

// MaxTables bounds the tables of one task, and MaxValueBytes one key's encoded value.
const (
	MaxTables     = 255
	MaxValueBytes = 256 << 20
)

// Store is the tables of one instance of a bolt. It belongs to the task's goroutine.
type Store struct {
	// Disk is nil if all is in memory.
	Disk Disk
	// Times has how far each clock has come.
	Times [domainCount]instant.T

	// Edits counts the uses that may have changed a table.
	Edits int64
	// InputEnded is set while the bolt is flushed for the end of its input, and not for a stop or a barrier.
	InputEnded bool
	// WatermarkRead says that the bolt has asked how far event time has come.
	WatermarkRead bool

	tables   []table
	declared bool
	// version counts the snapshots.
	version uint32
	// latest is the last deadline that was ever set, by clock.
	latest  [domainCount]instant.T
	scratch []byte
}

// table is a Table of any type.
type table interface {
	describe() *header
	nextTimer() instant.T
	expire(now instant.T) error
	evictIfFull()
	beginSnapshot() func(ChunkWriter) error
	load(Record) error
}

type header struct {
	name   string
	domain TimeDomain
}

func (h *header) describe() *header { return h }

func (s *Store) add(t table) error {
	switch name := t.describe().name; {
	case s.declared:
		return fmt.Errorf("state %q is declared too late; declare it in Open", name)
	case s.table(name) != nil:
		return fmt.Errorf("state %q is declared twice; give each a name of its own", name)
	case len(s.tables) == MaxTables:
		return fmt.Errorf("state %q is one more than the limit of %d; join some in a struct", name, MaxTables)
	}
	s.tables = append(s.tables, t)
	return nil
}

func (s *Store) table(name string) table {
	if i := slices.IndexFunc(s.tables, func(t table) bool { return t.describe().name == name }); i >= 0 {
		return s.tables[i]
	}
	return nil
}

// EndDeclarations ends the declarations.
func (s *Store) EndDeclarations() { s.declared = true }

// IsUsed reports whether any table was declared.
func (s *Store) IsUsed() bool { return len(s.tables) > 0 }

// HasTable reports whether a table was declared.
func (s *Store) HasTable(name string) bool { return s.table(name) != nil }

// HasTimers reports whether a table has deadlines on this clock.
func (s *Store) HasTimers(domain TimeDomain) bool {
	return slices.ContainsFunc(s.tables, func(t table) bool { return t.describe().domain == domain })
}

// NextTimer returns an instant before which no deadline on this clock comes, or 0 if there is none.
func (s *Store) NextTimer(domain TimeDomain) (next instant.T) {
	for _, t := range s.tables {
		if t.describe().domain == domain {
			next = instant.Earlier(next, t.nextTimer())
		}
	}
	return next
}

// Advance moves a clock forward, and serves the deadlines that it has reached.
func (s *Store) Advance(domain TimeDomain, now instant.T) error {
	s.Times[domain] = max(s.Times[domain], now)
	return s.expire(domain, s.Times[domain])
}

// FireAllTimers serves all deadlines on a clock, but for later ones that are set meanwhile. The clock stays.
func (s *Store) FireAllTimers(domain TimeDomain) error { return s.expire(domain, s.latest[domain]) }

func (s *Store) expire(domain TimeDomain, now instant.T) error {
	for _, t := range s.tables {
		if t.describe().domain == domain {
			if err := t.expire(now); err != nil {
				return err
			}
		}
	}
	return nil
}

// EvictIfFull moves to the disk what the tables have no room for. It ends the life of the pointers that they gave out.
func (s *Store) EvictIfFull() {
	if s.Disk != nil {
		for _, t := range s.tables {
			t.evictIfFull()
		}
	}
}

// Snapshot fixes the content of all tables. The function that it returns passes that
// to a sink, on any goroutine. Call it once, and let it return before the next Snapshot or Close.
func (s *Store) Snapshot() func(ChunkWriter) error {
	s.version++
	var writers []func(ChunkWriter) error
	for _, t := range s.tables {
		writers = append(writers, t.beginSnapshot())
	}
	return func(write ChunkWriter) (err error) {
		for _, writeTable := range writers {
			// Each has something to release, even after an error.
			err = errors.Join(err, writeTable(func(table string, records []byte, keys int) error {
				if err != nil {
					return errSkipped
				}
				return write(table, records, keys)
			}))
		}
		return err
	}
}

var errSkipped = errors.New("the other tables were left out")

// Load adds those records of a snapshot that belong to the task with this index, of so many.
func (s *Store) Load(name string, records []byte, index, tasks int, scheme javahash.Scheme) error {
	t := s.table(name)
	return EachRecord(records, func(r Record) error {
		if r.Task(tasks, scheme) != index {
			return nil
		}
		if err := t.load(r); err != nil {
			return fmt.Errorf("state %q does not fit its type: %w; keep the type, or give the state another name", name, err)
		}
		t.evictIfFull()
		return nil
	})
}

// Close releases the disk.
func (s *Store) Close() error {
	if s.Disk == nil {
		return nil
	}
	return s.Disk.Close()
}
