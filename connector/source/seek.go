package source

import (
	"cmp"
	"fmt"
)

// seek tells the log to read a partition that it is not reading yet. First it corrects the position, if the partition
// was recreated or truncated, or if retention has deleted records. The caller holds mu.
func (s *spout) seek(p *partition, b Bounds) {
	p.id = cmp.Or(p.id, b.ID)
	recreated := b.ID != "" && b.ID != p.id
	switch {
	case p.ended():
		return
	case recreated && p.fetching && !p.positionInvalid:
		// A fetch that is under way is dropped as well, because reading starts again only in the next round of
		// housekeeping.
		p.invalidatePosition()
		s.log.Drop(p.name)
		return
	case p.fetching && !p.positionInvalid:
		return
	}
	if p.positionInvalid && p.truncation == nil && !recreated && p.nextOffset > b.End {
		p.truncation = p.truncationFallback(b)
	}
	if recreated || p.truncation != nil {
		// Offsets must rise among the records in flight and within a checkpoint, so the rewind waits for both to
		// finish.
		if len(p.inFlight) > 0 || s.checkpointing {
			return
		}
		s.rewind(p, b, recreated)
	}
	if p.nextOffset < b.First {
		s.task.Metric("skipped").Add(float64(b.First - p.nextOffset))
		s.task.ReportError(fmt.Errorf("%d records of %s, from offset %d, were deleted before they were read; keep them longer, or keep up", b.First-p.nextOffset, p.name, p.nextOffset))
		p.nextOffset = b.First
		p.leaderEpochs.record(b.First-1, 0)
	}
	p.fetching, p.positionInvalid, p.generation = true, false, p.generation+1
	s.log.Read(p.name, p.positionAt(p.nextOffset))
}

// truncationFallback returns where to continue in a partition that now ends before the spout's position. Usually that
// is its end, with the leader epoch from which the log can detect an earlier divergence. But if no id confirms that it
// is the same partition, and it lacks more records than it has, it was probably recreated, and is read from its start.
func (p *partition) truncationFallback(b Bounds) *Position {
	if !p.confirmed && p.nextOffset-b.End > b.End-b.First {
		return &Position{Offset: b.First}
	}
	return &Position{Offset: b.End, LeaderEpoch: p.leaderEpochs.before(p.nextOffset)}
}

func (s *spout) rewind(p *partition, b Bounds, recreated bool) {
	switch {
	case recreated:
		s.task.ReportError(fmt.Errorf("%s was deleted and made anew, and is read from its start; any records that the old one had from offset %d on are lost", p.name, p.nextOffset))
		p.id, p.checkpointed, p.committed = b.ID, -1, -1
		p.moveTo(Position{Offset: b.First})
	case p.truncation.Offset < p.nextOffset:
		s.task.ReportError(fmt.Errorf("%s has lost records that were read, up to offset %d; reading goes on from offset %d", p.name, p.nextOffset, p.truncation.Offset))
		p.moveTo(*p.truncation)
	default:
		p.truncation = nil
	}
}
