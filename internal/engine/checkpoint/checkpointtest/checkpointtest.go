// Package checkpointtest is the conformance suite that a directory and a bucket must both pass. See [Run].
package checkpointtest

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gale/gale/internal/engine/checkpoint"
)

type suite struct {
	*testing.T
	log *checkpoint.Log
}

func (s suite) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) want(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("got %v, want %v", err, want)
	}
}

func (s suite) head() checkpoint.Head {
	head, err := s.log.Head(s.Context(), map[int64]error{})
	s.check(err)
	return head
}

// take adds a checkpoint of one chunk.
func (s suite) take() *checkpoint.Manifest {
	head := s.head()
	chunk, err := s.log.WriteChunk(s.Context(), head.ID+1, 1, 0, "t", []byte("records"), 1)
	s.check(err)
	m := &checkpoint.Manifest{ID: head.ID + 1, Writer: checkpoint.Writer{Epoch: 5}, Before: head.Retained, Snapshots: []checkpoint.TaskSnapshot{{Chunks: []checkpoint.Chunk{chunk}}}}
	s.check(s.log.Append(s.Context(), m))
	return m
}

// Run tests the logs below a location.
func Run(t *testing.T, location string, credentials map[string]string) {
	open := func(t *testing.T, name string) suite {
		log, err := checkpoint.Open(location, credentials, name)
		suite{t, log}.check(err)
		return suite{t, log}
	}
	t.Run("one claim wins", func(t *testing.T) { oneClaimWins(open(t, "claims")) })
	t.Run("a stale writer is fenced", func(t *testing.T) { staleWriterIsFenced(open(t, "sleeper")) })
	t.Run("a savepoint stands alone", func(t *testing.T) {
		s, copied := open(t, "名前 & 100%-1-2"), open(t, "savepoint")
		s.take()
		m := s.take()
		s.check(s.log.CopyTo(t.Context(), copied.log, m))
		s.check(s.log.Prune(t.Context(), []int64{s.take().ID}))
		chunk := m.Snapshots[0].Chunks[0]
		_, err := s.log.ReadChunk(t.Context(), m.ID, chunk)
		s.want(err, checkpoint.ErrDamaged)

		for _, log := range []*checkpoint.Log{s.log, copied.log} {
			again, err := checkpoint.Open(log.String(), credentials)
			s.check(err)
			m, err = again.Newest(t.Context())
			s.check(err)
			_, err = again.ReadChunk(t.Context(), m.ID, chunk)
			s.check(err)
		}
		chunk.CRC++
		_, err = copied.log.ReadChunk(t.Context(), m.ID, chunk)
		s.want(err, checkpoint.ErrDamaged)
	})
}

func oneClaimWins(s suite) {
	s.take()
	var rivals sync.WaitGroup
	var won atomic.Int32
	head := s.head()
	for range 8 {
		rivals.Go(func() {
			if _, err := s.log.Claim(s.Context(), head, checkpoint.Writer{Epoch: 5}); err == nil {
				won.Add(1)
			} else {
				s.want(err, checkpoint.ErrFenced)
			}
		})
	}
	rivals.Wait()
	if won.Load() != 1 {
		s.Errorf("%d claims won", won.Load())
	}
	_, err := s.log.Claim(s.Context(), s.head(), checkpoint.Writer{Epoch: 4})
	s.want(err, checkpoint.ErrFenced)
}

func staleWriterIsFenced(s suite) {
	base := s.take()
	late := &checkpoint.Manifest{ID: base.ID + 1, Writer: checkpoint.Writer{Epoch: 5}, Before: []int64{base.ID}}
	last, err := s.log.Claim(s.Context(), s.head(), checkpoint.Writer{Epoch: 6})
	s.check(err)
	s.want(s.log.Append(s.Context(), late), checkpoint.ErrFenced)
	// Once its number is pruned, the stale writer can create the entry. That must neither count as success nor be
	// restored.
	s.check(s.log.Prune(s.Context(), []int64{last, base.ID}))
	s.want(s.log.Append(s.Context(), late), checkpoint.ErrFenced)
	if head := s.head(); head.ID != last || !slices.Equal(head.Retained, []int64{base.ID}) {
		s.Errorf("%+v", head)
	}
}
