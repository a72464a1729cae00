package deadletter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/engine/checkpoint"
)

// Dir returns the directory of a topology's dead letters. It depends on the topology's name and not on its id, so
// the letters outlast a kill.
func Dir(name string) string { return checkpoint.DeadLettersDir + "/" + name }

// maxFileBytes has room for the largest tuple.
const maxFileBytes = 48 << 20

func fileName(size int) string {
	return fmt.Sprintf("%019d-%s-%d", time.Now().UnixNano(), strings.ToLower(rand.Text()[:8]), size)
}

// list returns the files, the oldest first, and the sum of their sizes.
func list(ctx context.Context, store checkpoint.FileStore) (names []string, bytes int64, _ error) {
	all, err := store.List(ctx, "")
	for _, name := range all {
		if parts := strings.Split(name, "-"); len(parts) == 3 {
			if size, err := strconv.ParseInt(parts[2], 10, 64); err == nil {
				names = append(names, name)
				bytes += size
			}
		}
	}
	slices.Sort(names)
	return names, bytes, err
}

// Snapshot is the dead letters of one moment.
type Snapshot struct {
	store checkpoint.FileStore
	names []string
	files map[string][]byte
}

// Read loads all dead letters of a store.
func Read(ctx context.Context, store checkpoint.FileStore) (*Snapshot, error) {
	s := &Snapshot{store: store, files: map[string][]byte{}}
	// A listed file that is gone has been replaced by a longer one, which the next listing shows.
	const attempts = 20
	for range attempts {
		names, _, err := list(ctx, store)
		if err != nil {
			return nil, err
		}
		complete := true
		// The newest files are the ones that get replaced, so they are read first.
		for _, name := range slices.Backward(names) {
			if s.files[name] != nil {
				continue
			}
			data, err := store.Get(ctx, name, maxFileBytes)
			if errors.Is(err, fs.ErrNotExist) {
				complete = false
			} else if err != nil {
				return nil, err
			} else {
				s.names = append(s.names, name)
				s.files[name] = data
			}
		}
		slices.Sort(s.names)
		if complete {
			return s, nil
		}
	}
	return nil, errors.New("the dead letters change too quickly to be read; deactivate the topology, and try again")
}

// IsEmpty reports whether there are no dead letters.
func (s *Snapshot) IsEmpty() bool { return len(s.names) == 0 }

func (s *Snapshot) each(visit func(*Letter) error) error {
	for _, name := range s.names {
		var stopped error
		err := eachLetter(s.files[name], func(l *Letter) error {
			stopped = visit(l)
			return stopped
		})
		if stopped != nil {
			return stopped
		} else if err != nil {
			return fmt.Errorf("the file %s: %w", name, err)
		}
	}
	return nil
}

// Each visits each letter once, with the positions from the source notes of its trees.
func (s *Snapshot) Each(visit func(*Letter) error) error {
	type tree struct {
		topology string
		root     uint64
	}
	notes, seen := map[tree][]Source{}, map[string]bool{}
	err := s.each(func(l *Letter) error {
		if l.Kind == "" && len(l.Roots) == 1 {
			notes[tree{l.Topology, l.Roots[0]}] = l.Sources
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.each(func(l *Letter) error {
		if l.Kind == "" || seen[l.ID] {
			return nil
		}
		seen[l.ID] = true
		for _, root := range l.Roots {
			l.Sources = append(l.Sources, notes[tree{l.Topology, root}]...)
		}
		return visit(l)
	})
}

// Delete removes the snapshot's letters. Those that have come since it was taken stay.
func (s *Snapshot) Delete(ctx context.Context) error {
	for _, name := range s.names {
		if err := s.store.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
