// Package state holds a bolt task's keyed state and its timers.
//
// A [Store] has one [Table] for each declared state. A table maps each [Key] to a Go value in memory, and to at
// most one deadline, which is the key's timer. With a [Disk], the memory is only a cache (spill.go). Snapshots for
// checkpoints are written while the task runs on (snapshot.go). Start reading at [Table.Edit].
package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/java/javahash"
)

// TimeDomain says which time fires a table's timers.
type TimeDomain uint8

// The time domains.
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

// Store holds the tables of one instance of a bolt. It belongs to the task's goroutine.
type Store struct {
	// Disk is nil if all state is in memory.
	Disk Disk
	// Times has the current time of each domain. For EventTime that is the watermark.
	Times [domainCount]instant.T

	// Edits counts the calls that may have changed a table.
	Edits int64
	// InputEnded is set while the bolt is flushed for the end of its input, and not for a stop or a barrier.
	InputEnded bool
	// WatermarkRead says that the bolt has asked how far event time has come.
	WatermarkRead bool

	tables []table
	// declared says that no more tables may be added.
	declared bool
	// version counts the snapshots.
	version uint32
	// latest is the latest deadline that was ever set, for each domain.
	latest  [domainCount]instant.T
	scratch []byte
}

// table is a Table with any type of value.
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

// EndDeclarations makes NewTable fail from now on.
func (s *Store) EndDeclarations() { s.declared = true }

// IsUsed reports whether any table was declared.
func (s *Store) IsUsed() bool { return len(s.tables) > 0 }

// HasTable reports whether a table of this name was declared.
func (s *Store) HasTable(name string) bool { return s.table(name) != nil }

// HasTimers reports whether any table was declared with timers in this domain.
func (s *Store) HasTimers(domain TimeDomain) bool {
	return slices.ContainsFunc(s.tables, func(t table) bool { return t.describe().domain == domain })
}

// NextTimer returns a time before which no timer of the domain fires, or 0 if there is no timer.
func (s *Store) NextTimer(domain TimeDomain) (next instant.T) {
	for _, t := range s.tables {
		if t.describe().domain == domain {
			next = instant.Earlier(next, t.nextTimer())
		}
	}
	return next
}

// Advance moves a domain's time forward, and fires the timers that are then due.
func (s *Store) Advance(domain TimeDomain, now instant.T) error {
	s.Times[domain] = max(s.Times[domain], now)
	return s.expire(domain, s.Times[domain])
}

// FireAllTimers fires all timers of a domain, as at the end of the input, and leaves its time as it is. A timer
// that a callback sets past all earlier deadlines does not fire, so that a repeating timer cannot run for ever.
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

// EvictIfFull moves each table's entries to the disk if its cache is full. Entries that the tables have returned
// are invalid afterwards.
func (s *Store) EvictIfFull() {
	if s.Disk != nil {
		for _, t := range s.tables {
			t.evictIfFull()
		}
	}
}

// Snapshot freezes the content of all tables. The function that it returns writes that content, on any goroutine.
// Call that function once, and let it return before the next Snapshot or Close.
func (s *Store) Snapshot() func(ChunkWriter) error {
	s.version++
	var writers []func(ChunkWriter) error
	for _, t := range s.tables {
		writers = append(writers, t.beginSnapshot())
	}
	return func(write ChunkWriter) (err error) {
		for _, writeTable := range writers {
			// Every table's function runs even after an error, since it may have a View to close.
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

// Load restores a chunk of the named table. It takes only the records that belong to the task with this index
// among tasks, so the parallelism may differ from that of the snapshot.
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
