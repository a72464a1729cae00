package admission

import (
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/checkpoint"
	"github.com/gale/gale/internal/cluster"
)

// PlaceCheckpoints checks where an exactly-once topology keeps its checkpoints.
// One that names no place is tied to the only supervisor, and uses its disk.
func (s *Submission) PlaceCheckpoints(supervisors []cluster.Supervisor) error {
	if !s.Record.ExactlyOnce {
		return nil
	}
	for _, key := range []conf.Key[string]{conf.CheckpointDir, conf.CheckpointFrom} {
		if location := key.Get(s.Conf); location != "" {
			if _, err := checkpoint.Open(location, nil); err != nil {
				return fmt.Errorf("%s: %w", key.Name, err)
			}
		}
	}
	if conf.CheckpointDir.Get(s.Conf) != "" {
		return nil
	}
	if len(supervisors) != 1 {
		return fmt.Errorf("the cluster has %d supervisors, so checkpoints need a place that all reach; set %s to a shared folder or to s3://BUCKET/FOLDER",
			len(supervisors), conf.CheckpointDir.Name)
	}
	s.Record.CheckpointNode = supervisors[0].ID
	return nil
}
