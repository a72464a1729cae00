package source

import (
	"context"
	"time"

	"github.com/gale/gale/topology"
)

// Resume also settles where new partitions begin, since the first checkpoint must have that.
func (s *spout) Resume(positions map[string]topology.Value) error {
	for name, position := range positions {
		// One whose broker is away just now must still be in the next checkpoint.
		if s.owns(name) {
			p := s.add(name, position.Index(0).Int64())
			if millis := position.Index(1).Int64(); millis != 0 {
				p.reached = time.UnixMilli(millis)
			}
		}
	}
	if s.resumed = len(positions) > 0; s.resumed {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.task.Context(), callTimeout)
	defer cancel()
	return s.survey(ctx)
}

// Positions are lists of offset and event time, in Unix milliseconds or 0. Checkpoints keep that form.
func (s *spout) Positions() (map[string]topology.Value, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	positions := map[string]topology.Value{}
	for _, p := range s.partitions {
		positions[p.name] = topology.List(topology.Int64(p.next), topology.Int64(max(p.reached.UnixMilli(), 0)))
	}
	return positions, nil
}

func (s *spout) Checkpointed(positions map[string]topology.Value) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, position := range positions {
		s.byName[name].checkpointed = position.Index(0).Int64()
	}
	return nil
}
