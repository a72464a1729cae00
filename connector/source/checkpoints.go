package source

import (
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/topology"
)

// Positions in checkpoints
//
// A checkpoint stores each partition's position as a list. Old checkpoints must stay readable, so elements may only be
// added at the end:
//
// 	offset, event time[, assigned event time, [from, to, ...], [offset, ...][, partition id, leader epoch]]
//
// The first offset is where reading resumes: the oldest record that was not acked. The ranges are the offsets after it
// whose effects the checkpoint already contains, and which are skipped after a restore. The last list has the records
// that were given up, but have not reached the dead stream or the dead letters yet. Times are Unix milliseconds, or 0.
//
// A single offset would not do. While one record waits for its retry, the records after it change the bolts' state.
// Resuming at the failed record would count those twice, resuming after them would lose it, and waiting for it would
// stall every checkpoint.
//
// BeginCheckpoint notes each partition's offset at the barrier. The runtime calls Positions later, when it knows which
// records before the barrier have failed. Checkpointed then allows the first offset to be committed to the queue.

// maxRanges keeps a task's positions within the size limit of a checkpoint. The records in any further ranges are
// emitted again after a restore.
const maxRanges = 20_000

// Resume restores the positions of this task's partitions. Without any positions it discovers the partitions at once,
// because the first checkpoint must record where each of them starts.
func (s *spout) Resume(positions map[string]topology.Value) error {
	s.commitsFollowCheckpoints = true
	for name, position := range positions {
		// A partition is added even if its broker is down now, because the next checkpoint must still have its
		// position.
		if !s.owns(name) {
			continue
		}
		at, id := parsePosition(position)
		p := s.addPartition(name, at)
		p.id, p.confirmed = id, id != ""
		restoreTime(&p.own, position.Index(1))
		if position.Len() < 5 {
			continue
		}
		restoreTime(&p.assigned, position.Index(2))
		for ranges, i := position.Index(3), 0; i+1 < ranges.Len(); i += 2 {
			p.covered = append(p.covered, offsetRange{ranges.Index(i).Int64(), ranges.Index(i + 1).Int64()})
		}
		for offsets, i := position.Index(4), 0; i < offsets.Len(); i++ {
			p.toDivert = append(p.toDivert, offsets.Index(i).Int64())
		}
	}
	s.resumed = len(positions) > 0
	if s.resumed {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.task.Context(), callTimeout)
	defer cancel()
	return s.discoverPartitions(ctx)
}

func parsePosition(position topology.Value) (at Position, partitionID string) {
	at.Offset = position.Index(0).Int64()
	if position.Len() >= 7 {
		partitionID = position.Index(5).String()
		at.LeaderEpoch = LeaderEpoch(position.Index(6).Int64())
	}
	return at, partitionID
}

func restoreTime(p *eventtime.Progress, millis topology.Value) {
	if t := instant.Of(time.UnixMilli(millis.Int64())); millis.Int64() != 0 && !eventtime.IsAhead(t, p.MaxAhead) {
		p.Observe(t)
	}
}

func millisOf(p eventtime.Progress) topology.Value {
	if reached := p.MaxTime(); reached != 0 {
		return topology.Int64(reached.Time().UnixMilli())
	}
	return topology.Int64(0)
}

// BeginCheckpoint implements taskinfo.Source. Retries pause until Positions is called, because a record that is emitted
// after the barrier belongs to the next checkpoint.
func (s *spout) BeginCheckpoint() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpointing = true
	for _, p := range s.partitions {
		p.barrier = p.nextOffset
		p.coveredAtBarrier = slices.Clone(p.covered)
		p.toDivertAtBarrier = p.toDivert
	}
}

func (s *spout) Positions() (map[string]topology.Value, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	positions, room := map[string]topology.Value{}, maxRanges
	for _, p := range s.partitions {
		first, covered, toDivert := p.checkpointPosition()
		var ranges, offsets []topology.Value
		for _, r := range covered[:min(len(covered), room)] {
			ranges, room = append(ranges, topology.Int64(r.from), topology.Int64(r.to)), room-1
		}
		for _, offset := range toDivert[:min(len(toDivert), room)] {
			offsets, room = append(offsets, topology.Int64(offset)), room-1
		}
		reached := p.progress
		if p.atBarrier != nil {
			reached = *p.atBarrier
		}
		position := []topology.Value{topology.Int64(first), millisOf(reached.own)}
		position = append(position, millisOf(reached.assigned), topology.List(ranges...), topology.List(offsets...),
			topology.String(p.id), topology.Int(int(p.leaderEpochs.before(first))))
		positions[p.name] = topology.List(position...)
		p.barrier, p.atBarrier, p.coveredAtBarrier, p.toDivertAtBarrier = -1, nil, nil, nil
	}
	s.checkpointing = false
	return positions, nil
}

func (s *spout) Checkpointed(positions map[string]topology.Value) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, position := range positions {
		// The partition may have been rewound or recreated since the barrier, and the position is then out of date.
		if at, id := parsePosition(position); id == s.byName[name].id && at.Offset <= s.byName[name].nextOffset {
			s.byName[name].checkpointed = at.Offset
		}
	}
	return nil
}
