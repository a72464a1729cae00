package admission

import (
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
)

// PlaceCheckpoints says where a new topology keeps its checkpoints, should it take any.
// previous is what the last topology of its name has left, or nil.
func (s *Submission) PlaceCheckpoints(id string, supervisors []cluster.Supervisor, previous *cluster.Retained) error {
	if s.Record.Runtime != cluster.NativeRuntime {
		return nil
	}
	dir, from := conf.CheckpointDir.Get(s.Conf), conf.CheckpointFrom.Get(s.Conf)
	if _, err := checkpoint.Open(dir, nil); dir != "" && err != nil {
		return fmt.Errorf("%s: %w", conf.CheckpointDir.Name, err)
	}
	onNimbus := checkpoint.Opener{Nimbus: func(string) checkpoint.FileStore { return nil }}
	if _, err := onNimbus.Open(from); from != "" && err != nil {
		return fmt.Errorf("%s: %w", conf.CheckpointFrom.Name, err)
	}
	s.Record.Storage = gale.Storage{Lineage: id}
	// On the only host's own disk, an exactly-once topology commits while Nimbus is down.
	if s.Record.ExactlyOnce && dir == "" && len(supervisors) == 1 {
		s.Record.CheckpointNode = supervisors[0].ID
	}
	if UsesFirstRelease(s.Record, s.Conf) {
		return s.checkFirstRelease(len(supervisors), previous)
	}
	switch {
	case previous == nil || s.Record.Replay || !s.Record.ExactlyOnce && !conf.CheckpointsEnabled.Get(s.Conf):
		return nil
	case from != "" || conf.CheckpointFresh.Get(s.Conf):
		if from != previous.Storage.Location {
			s.Record.Storage.Superseded = previous.Storage.Location
		}
		return nil
	}
	return s.resume(previous, dir)
}

// UsesFirstRelease reports whether a topology is a Go program that was built with gale's first release. Such a
// program takes checkpoints only under exactly once, and cannot resume from those of an earlier submit.
func UsesFirstRelease(r cluster.Record, cfg conf.Config) bool {
	return len(r.Platforms) > 0 && !conf.ProgramResumes.Get(cfg)
}

func (s *Submission) checkFirstRelease(supervisors int, previous *cluster.Retained) error {
	if s.Record.ExactlyOnce && conf.CheckpointDir.Get(s.Conf) == "" && supervisors != 1 {
		return fmt.Errorf("the program's version of gale cannot keep checkpoints with Nimbus; build it with the cluster's, or set %s", conf.CheckpointDir.Name)
	}
	if conf.ReplayWarmUpMillis.Get(s.Conf) > 0 {
		return errors.New("the program's version of gale would write the warm-up's results too; build it with the cluster's, and update the topology")
	}
	chosen := conf.CheckpointFresh.Get(s.Conf) || conf.CheckpointFrom.Get(s.Conf) != ""
	if previous != nil && previous.Storage.Checkpoint > 0 && !chosen && !s.Record.Replay {
		return fmt.Errorf("%s has left state, from which the program's version of gale cannot resume; build it with the cluster's, or submit with --fresh", previous.TopologyID)
	}
	return nil
}

// resume makes the topology start from the checkpoints that its predecessor has left.
func (s *Submission) resume(previous *cluster.Retained, dir string) error {
	storage, was := &s.Record.Storage, previous.Storage
	switch {
	case previous.Expired:
		return fmt.Errorf("%s was killed on %s, and its checkpoints have been removed since, after %s; submit with --fresh, or set %s, to start without its state",
			previous.TopologyID, time.Unix(previous.KilledSecs, 0).UTC().Format(time.DateOnly), conf.CheckpointRetentionDays.Name, conf.CheckpointFresh.Name)
	case dir == previous.Dir:
		// The new topology continues the same log, so its generation fences the old topology's workers that are still
		// stopping.
		*storage, s.Record.CheckpointNode = was, previous.Node
		storage.Generation++
	case was.Checkpoint > 0:
		storage.From, storage.Superseded = was.Location, was.Location
	default:
		storage.From = was.From
	}
	storage.Resumes = ""
	if was.Checkpoint > 0 || storage.From != "" {
		storage.Resumes = previous.TopologyID
	}
	return nil
}
