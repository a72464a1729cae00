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
	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/topology"
)

const (
	tendInterval      = time.Second
	callTimeout       = 10 * time.Second
	lastCommitTimeout = 2 * time.Second
)

func (s *spout) tend() {
	for life := s.task.Context(); life.Err() == nil; pause.For(life, tendInterval) {
		// Each has its own time, so that one broker that is away does not stop the commits of all.
		for _, chore := range []func(context.Context) error{s.survey, s.findStops, s.commit} {
			ctx, cancel := context.WithTimeout(life, callTimeout)
			if err := chore(ctx); err != nil && life.Err() == nil {
				s.task.ReportError(err)
			}
			cancel()
			select {
			case s.tended <- struct{}{}:
			default:
			}
		}
		s.report()
	}
}

// owns depends on nothing that changes while the topology runs, so a partition never has two readers.
func (s *spout) owns(name string) bool {
	_, _, rank := s.log.Describe(name)
	return int(rank%uint32(s.task.Count())) == s.task.Index()
}

// add needs mu, once the goroutines run.
func (s *spout) add(name string, position int64) *partition {
	p := &partition{name: name, index: len(s.partitions), next: position, end: position, stop: noStop, checkpointed: -1, committed: -1, barrier: -1}
	if s.checkpointing {
		p.barrier = position
	}
	p.own.MaxAhead, p.assigned.MaxAhead, p.advancedAt, p.doneSeen = s.rule.maxAhead, s.rule.maxAhead, time.Now(), position
	p.topic, p.number, _ = s.log.Describe(name)
	s.partitions, s.byName[name] = append(s.partitions, p), p
	return p
}

// survey learns how far each partition goes, and begins to read new ones.
func (s *spout) survey(ctx context.Context) error {
	bounds, listErr := s.log.Bounds(ctx, s.owns)
	// Only this goroutine adds partitions.
	fresh := slices.DeleteFunc(slices.Sorted(maps.Keys(bounds)), func(name string) bool { return s.byName[name] != nil })
	starts, startErr := s.startsOf(ctx, fresh, bounds)

	s.mu.Lock()
	defer s.mu.Unlock()
	for name, position := range starts {
		s.add(name, position)
	}
	for _, p := range s.partitions {
		b, listed := bounds[p.name]
		if p.listed = listed; !listed {
			continue
		}
		p.noteSurvey(b.End)
		if (!p.reading || p.lost) && !p.ended() {
			s.seek(p, b)
		}
	}
	if err := cmp.Or(listErr, startErr); err != nil {
		return fmt.Errorf("cannot look at all partitions: %w", err)
	}
	s.surveyed = true
	return nil
}

func (s *spout) startsOf(ctx context.Context, names []string, bounds map[string]Bounds) (map[string]int64, error) {
	if len(names) == 0 {
		return nil, nil
	}
	starts, from := map[string]int64{}, cmp.Or(s.reading.From, connector.Committed)
	for _, name := range names {
		// All that is in a partition which has appeared since the start is new.
		if starts[name] = bounds[name].First; from == connector.Latest && !s.surveyed && !s.resumed {
			starts[name] = bounds[name].End
		}
	}
	if !s.from.IsZero() {
		at, err := s.log.PositionsAt(ctx, names, s.from)
		if err != nil {
			return nil, err
		}
		maps.Copy(starts, at)
	}
	// A checkpoint has the partitions that were read, so then any other begins anew.
	if !s.resumed && (from == connector.Committed || s.commits()) {
		committed, err := s.log.Committed(ctx, names, from != connector.Committed)
		if err != nil {
			return nil, err
		}
		maps.Copy(starts, committed)
	}
	return starts, nil
}

// seek reads on from the first record that there is, if the position is gone. So it never skips one that it could read.
func (s *spout) seek(p *partition, b Bounds) {
	switch {
	case p.next < b.First:
		s.task.Metric("skipped").Add(float64(b.First - p.next))
		s.task.ReportError(fmt.Errorf("%d records of %s, from offset %d, were deleted before they were read; keep them longer, or keep up", b.First-p.next, p.name, p.next))
		p.next = b.First
	case p.lost && p.next > b.End:
		s.task.ReportError(fmt.Errorf("%s ends at offset %d, before the position %d, so it was made anew or cut; it is read again from its start", p.name, b.End, p.next))
		p.next, p.skipped, p.toDivert = b.First, nil, nil
	}
	p.reading, p.lost = true, false
	s.log.Read(p.name, p.next)
}

func (s *spout) findStops(ctx context.Context) error {
	var open []string
	s.mu.Lock()
	for _, p := range s.partitions {
		if p.stop == noStop {
			open = append(open, p.name)
		} else if p.reading && p.ended() {
			p.reading = false
			s.log.Drop(p.name)
		}
	}
	s.mu.Unlock()
	if !s.pastUntil() || len(open) == 0 {
		return nil
	}
	last := s.until.Add(s.disorder)
	// A record may reach its queue at any time after the one in its payload.
	if s.findTime != nil {
		last = time.Now()
	}
	stops, err := s.log.PositionsAt(ctx, open, last)
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, stop := range stops {
		s.byName[name].stop = min(s.byName[name].stop, stop)
	}
	return err
}

// commits is false for a period, since its position passes records that it has left out.
func (s *spout) commits() bool { return s.until.IsZero() }

func (s *spout) commit(ctx context.Context) error {
	positions := map[string]int64{}
	s.mu.Lock()
	for _, p := range s.partitions {
		position := p.done()
		if s.checkpointed {
			position = p.checkpointed
		}
		if position != p.committed && s.commits() {
			positions[p.name] = position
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
		s.byName[name].committed = position
	}
	return nil
}

func (s *spout) report() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var partitions []topology.Partition
	for _, p := range s.partitions {
		done := min(p.done(), p.stop)
		partitions = append(partitions, topology.Partition{Name: p.name, Done: done, End: max(min(p.end, p.stop), done)})
	}
	if s.surveyed {
		s.task.ReportPartitions(partitions...)
	}
}
