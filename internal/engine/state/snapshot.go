package state

import (
	"errors"

	"github.com/gale/gale/internal/engine/lsm"
)

// TableFiles is a table's content in a checkpoint.
type TableFiles struct {
	Table string
	// Keys counts the keys that have a value, and Parts their further entries.
	Keys, Parts int
	Segments    []lsm.Segment
}

// A snapshot is being written, or has been.
type snapshot struct {
	// err and views are set when done is closed.
	done  chan struct{}
	err   error
	views []lsm.View
}

var errUnfinished = errors.New("a snapshot has ended in a panic")

// Snapshot freezes the content of all tables. The function that it returns writes what has changed to local files, on
// any goroutine, and lists all files that the tables then consist of. Call that function once, and let it return before
// the next Snapshot or Close. The files stay until the second Snapshot after this one, since a failure until then
// restores them.
func (s *Store) Snapshot() func() ([]TableFiles, error) {
	s.awaitSnapshot()
	if len(s.retained) > 1 {
		for _, view := range s.retained[0] {
			view.Release()
		}
		s.retained = s.retained[1:]
	}
	current, files, flushes := &snapshot{done: make(chan struct{}), err: errUnfinished}, make([]TableFiles, len(s.tables)), make([]func() (lsm.View, error), len(s.tables))
	s.writing = current
	for i, t := range s.tables {
		files[i], flushes[i] = t.beginSnapshot()
	}
	return func() (written []TableFiles, _ error) {
		defer close(current.done)
		for i, flush := range flushes {
			view, err := flush()
			if err != nil {
				current.err = err
				return nil, err
			}
			current.views, files[i].Segments = append(current.views, view), view.Segments()
			if len(files[i].Segments) > 0 {
				written = append(written, files[i])
			}
		}
		current.err = nil
		return written, nil
	}
}

func (t *Table[V]) beginSnapshot() (TableFiles, func() (lsm.View, error)) {
	f := t.beginFlush()
	t.flush = f
	return TableFiles{Table: t.name, Keys: t.keys, Parts: t.parts}, func() (lsm.View, error) {
		if f != nil {
			if err := f.writeTo(&t.tree); err != nil {
				return lsm.View{}, err
			}
		}
		return t.tree.View(), nil
	}
}

// pollSnapshot leaves a failed snapshot alone, since its attempt is about to end.
func (s *Store) pollSnapshot() {
	select {
	case <-s.writing.done:
		if s.writing.err == nil {
			s.awaitSnapshot()
		}
	default:
	}
}

// awaitSnapshot returns when the trees belong to the task again.
func (s *Store) awaitSnapshot() {
	if s.writing == nil {
		return
	}
	<-s.writing.done
	check(s.writing.err)
	s.retained, s.writing = append(s.retained, s.writing.views), nil
	for _, t := range s.tables {
		t.endFlush()
	}
}
