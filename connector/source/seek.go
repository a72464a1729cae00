package source

import (
	"cmp"
	"fmt"
)

// seek has the log read a partition that it is not reading. It first settles a position that the queue no longer has. It needs mu.
func (s *spout) seek(p *partition, b Bounds) {
	p.id = cmp.Or(p.id, b.ID)
	recreated := b.ID != "" && b.ID != p.id
	switch {
	case p.ended():
		return
	case recreated && p.fetching && !p.positionInvalid:
		// What is being fetched just now is dropped as well, since the next survey is the first to read again.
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
		// Offsets must rise among the records in flight, and within a checkpoint.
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

// truncationFallback returns where to go on in a partition that ends before its position. That is its end, with the
// epoch by which the log may find an earlier break. Unless its id says otherwise, a partition that has lost more than it has left was likely made anew.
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
