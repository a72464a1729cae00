// Package state holds a bolt task's keyed state and its timers.
//
// A [Store] has one [Table] for each declared state. A table maps each [Key] to a Go value in memory, and to at
// most one deadline, which is the key's timer. At a checkpoint, the entries that have changed are flushed to the files of
// an lsm.Tree, while the task runs on (flush.go). When memory is short (memory.go), a table drops its entries, and from
// then on they are only a cache of those files (spill.go). Start reading at [Table.Edit].
package state

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/lsm"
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
	// Dir takes the tables' files. MaxBytes, if set, bounds their memory even if the process has more. Wake makes the
	// task call EvictIfFull soon, from any goroutine. Set all three before the first table is declared.
	Dir      lsm.Dir
	MaxBytes int
	Wake     func()
	// Times has the current time of each domain. For EventTime that is the watermark.
	Times [domainCount]instant.T

	// Edits counts the calls that may have changed a table.
	Edits int64
	// InputEnded is set while the bolt is flushed for the end of its input, and not for a stop or a barrier.
	InputEnded bool
	// WatermarkRead says that the bolt has asked how far event time has come.
	WatermarkRead bool

	declarations []declaration
	tables       []table
	// declared says that no more tables may be added.
	declared bool
	// latest is the latest deadline that was ever set, for each domain.
	latest  [domainCount]instant.T
	scratch []byte

	// writing is the snapshot that has not been seen to end. retained keeps the files of the last ones.
	writing  *snapshot
	retained [][]lsm.View
	// shortages is the last of the heap's that the store has acted on. scans counts the loops over entries in memory,
	// during which none may be evicted.
	shortages uint32
	scans     int

	batch        KeyBatch
	missing      []wanted
	lastBatchLen int
}

// A declaration is a table, or the timers of another process.
type declaration interface {
	describe() *header
	nextTimer() instant.T
	expire(now instant.T) error
}

// table is a Table with any type of value.
type table interface {
	declaration
	wantsPrefetch(lastBatchLen int) (needed, fromFiles bool)
	prefetch(*KeyBatch)
	memory(sample bool) int
	evict() bool
	hold() (release func())
	beginSnapshot() (TableFiles, func() (lsm.View, error))
	endFlush()
	adopt(TableFiles) lsm.View
	loadAdopted(lsm.View) error
	load(Scan) error
	loadCanonical(Key, *lsm.Record) error
	close()
}

type header struct {
	name   string
	domain TimeDomain
}

func (h *header) describe() *header { return h }

func (s *Store) declare(d declaration) error {
	switch name := d.describe().name; {
	case s.declared:
		return fmt.Errorf("state %q is declared too late; declare it in Open", name)
	case slices.ContainsFunc(s.declarations, func(other declaration) bool { return other.describe().name == name }):
		return fmt.Errorf("state %q is declared twice; give each a name of its own", name)
	case len(s.declarations) == MaxTables:
		return fmt.Errorf("state %q is one more than the limit of %d; join some in a struct", name, MaxTables)
	}
	s.declarations = append(s.declarations, d)
	return nil
}

func (s *Store) add(t table) {
	s.tables = append(s.tables, t)
	heap.addTable(s)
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
func (s *Store) IsUsed() bool { return len(s.declarations) > 0 }

// HasTable reports whether a table of this name was declared.
func (s *Store) HasTable(name string) bool { return s.table(name) != nil }

// HasTimers reports whether any table was declared with timers in this domain.
func (s *Store) HasTimers(domain TimeDomain) bool {
	return slices.ContainsFunc(s.declarations, func(t declaration) bool { return t.describe().domain == domain })
}

// NextTimer returns a time before which no timer of the domain fires, or 0 if there is no timer.
func (s *Store) NextTimer(domain TimeDomain) (next instant.T) {
	for _, t := range s.declarations {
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

// FireAllTimers fires all event-time timers, at the end of an input whose latest time is reached. It leaves the watermark
// as it is.
//
// Timers first fire up to reached, with those that their callbacks set, so the result does not depend on how far the
// watermark had come. Then the others fire. One that these set past all earlier deadlines does not, so that a repeating
// timer cannot run for ever.
func (s *Store) FireAllTimers(reached instant.T) error {
	if err := s.expire(EventTime, reached); err != nil {
		return err
	}
	return s.expire(EventTime, s.latest[EventTime])
}

func (s *Store) expire(domain TimeDomain, now instant.T) error {
	for _, t := range s.declarations {
		if t.describe().domain == domain {
			if err := t.expire(now); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close removes the store's files, but for those of its last snapshots, which a restore may use.
func (s *Store) Close() {
	heap.remove(s)
	for _, t := range s.tables {
		t.close()
	}
	s.tables = nil
}
