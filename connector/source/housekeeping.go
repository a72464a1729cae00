package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/topology"
)

const (
	housekeepingInterval = time.Second
	callTimeout          = 10 * time.Second
	lastCommitTimeout    = 2 * time.Second
	// An offset that has not changed is committed again after recommitInterval, because the queue would let it expire.
	recommitInterval = 20 * time.Second
)

// housekeep discovers partitions, finds where the input ends, commits offsets and reports the lag. It repeats that
// until the task's context ends.
func (s *spout) housekeep() {
	for taskCtx := s.task.Context(); taskCtx.Err() == nil; backoff.Sleep(taskCtx, housekeepingInterval) {
		// Each step has its own timeout, so that a broker which is down does not prevent the commits for the other
		// brokers.
		for _, step := range []func(context.Context) error{s.discoverPartitions, s.findStopOffsets, s.commit} {
			ctx, cancel := context.WithTimeout(taskCtx, callTimeout)
			if err := step(ctx); err != nil && taskCtx.Err() == nil {
				s.task.ReportError(err)
			}
			cancel()
			select {
			case s.housekeepingDone <- struct{}{}:
			default:
			}
		}
		s.reportLag()
	}
}

// owns reports whether this task reads a partition. It depends on nothing that changes while the topology runs, so a
// partition never has two readers.
func (s *spout) owns(name string) bool {
	_, _, rank := s.log.Describe(name)
	return int(rank%uint32(s.task.Count())) == s.task.Index()
}

// addPartition starts to track a partition at a position. Once the background goroutines run, the caller must hold mu.
func (s *spout) addPartition(name string, at Position) *partition {
	p := &partition{name: name, index: len(s.partitions), endOffset: at.Offset, stopOffset: noStop, checkpointed: -1, committed: -1, barrier: -1}
	p.moveTo(at)
	if s.checkpointing {
		p.barrier = at.Offset
	}
	p.own.MaxAhead = s.watermarks.maxAhead
	p.assigned.MaxAhead = s.watermarks.maxAhead
	p.advancedAt = time.Now()
	p.firstUnackedSeen = at.Offset
	p.topic, p.number, _ = s.log.Describe(name)
	s.partitions, s.byName[name] = append(s.partitions, p), p
	return p
}

// discoverPartitions updates the bounds of each partition, and starts to read the new ones.
func (s *spout) discoverPartitions(ctx context.Context) error {
	bounds, listErr := s.log.Bounds(ctx, s.owns)
	// If the task is stopping, the list may be incomplete. The missing partitions would look deleted, and the last
	// commit would leave them out.
	if err := s.task.Context().Err(); err != nil {
		return err
	}
	// Only this goroutine adds partitions, so it can read byName without mu.
	fresh := slices.DeleteFunc(slices.Sorted(maps.Keys(bounds)), func(name string) bool { return s.byName[name] != nil })
	starts, startErr := s.startPositions(ctx, fresh, bounds)

	s.mu.Lock()
	defer s.mu.Unlock()
	for name, position := range starts {
		s.addPartition(name, position)
	}
	for _, p := range s.partitions {
		b, listed := bounds[p.name]
		// A queue without ids may simply leave out the partitions of a broker that is down, so those never count as
		// deleted.
		p.listed, p.deleted = listed, !listed && p.id != "" && (listErr == nil || p.deleted)
		if listed {
			p.recordEndOffset(b.End)
			s.seek(p, b)
		}
	}
	if err := cmp.Or(listErr, startErr); err != nil {
		return fmt.Errorf("cannot look at all partitions: %w", err)
	}
	s.discovered = true
	return nil
}

// startPositions returns where to start reading each newly discovered partition.
func (s *spout) startPositions(ctx context.Context, names []string, bounds map[string]Bounds) (map[string]Position, error) {
	if len(names) == 0 {
		return nil, nil
	}
	starts, from := map[string]Position{}, cmp.Or(s.settings.From, connector.Committed)
	for _, name := range names {
		// A partition that has appeared since the start has only new records, so even Latest reads all of it.
		starts[name] = (Position{Offset: bounds[name].First})
		if from == connector.Latest && !s.discovered && !s.resumed {
			starts[name] = Position{Offset: bounds[name].End}
		}
	}
	if !s.from.IsZero() {
		offsets, err := s.log.OffsetsAt(ctx, names, s.from)
		if err != nil {
			return nil, err
		}
		for name, offset := range offsets {
			starts[name] = Position{Offset: offset}
		}
	}
	// A restored checkpoint has every partition that was being read. So any other partition is new, and its commits are
	// ignored.
	if !s.resumed && (from == connector.Committed || s.shouldCommit()) {
		committed, err := s.log.Committed(ctx, names, from != connector.Committed)
		if err != nil {
			return nil, err
		}
		maps.Copy(starts, committed)
	}
	return starts, nil
}

// findStopOffsets looks up the offset at which each partition's input ends, once until has passed. It also stops
// fetching the partitions that have reached that offset.
func (s *spout) findStopOffsets(ctx context.Context) error {
	var open []string
	s.mu.Lock()
	for _, p := range s.partitions {
		if p.stopOffset == noStop && !p.deleted {
			open = append(open, p.name)
		} else if p.fetching && p.ended() {
			p.fetching = false
			s.log.Drop(p.name)
		}
	}
	s.mu.Unlock()
	if !s.pastUntil() || len(open) == 0 {
		return nil
	}
	last := s.until.Add(s.maxOutOfOrder)
	// A record may be written to the queue at any time after the time in its payload, so all present records must be
	// read.
	if s.findTime != nil {
		last = time.Now()
	}
	stops, err := s.log.OffsetsAt(ctx, open, last)
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, stop := range stops {
		s.byName[name].stopOffset = min(s.byName[name].stopOffset, stop)
	}
	return err
}

// shouldCommit is false if the spout reads only a period, because its position then passes records that it has skipped.
func (s *spout) shouldCommit() bool { return s.until.IsZero() }

func (s *spout) commit(ctx context.Context) error {
	positions, now := map[string]Position{}, time.Now()
	s.mu.Lock()
	for _, p := range s.partitions {
		offset := p.firstUnacked()
		if s.commitsFollowCheckpoints {
			offset = p.checkpointed
		}
		due := offset != p.committed || now.Sub(p.committedAt) >= recommitInterval
		// The offset of a deleted topic must not be committed, because it would apply to a new topic of the same name.
		stale := p.positionInvalid || !p.listed && p.id != ""
		if due && offset >= 0 && !stale && s.shouldCommit() {
			positions[p.name] = p.positionAt(offset)
		}
	}
	s.mu.Unlock()
	if len(positions) == 0 {
		return nil
	}
	if err := s.log.Commit(ctx, positions); err != nil {
		return errors.Join(errors.New("cannot commit, so a restart would repeat more records"), err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, position := range positions {
		s.byName[name].committed, s.byName[name].committedAt = position.Offset, now
	}
	return nil
}

func (s *spout) reportLag() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var partitions []topology.Partition
	for _, p := range s.partitions {
		if p.deleted {
			continue
		}
		done := min(p.firstUnacked(), p.stopOffset)
		partitions = append(partitions, topology.Partition{Name: p.name, Done: done, End: max(min(p.endOffset, p.stopOffset), done)})
	}
	if s.discovered {
		s.task.ReportPartitions(partitions...)
	}
}
