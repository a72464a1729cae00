// Package checkpoints is Nimbus's part in checkpointing. The workers take the checkpoints. Nimbus only says where
// they go, keeps them if they have no other place, and passes on requests for savepoints.
//
// [Storage] decides what a new topology resumes from, and how long a killed topology's checkpoints stay. [Files]
// guards the file store in which Nimbus keeps them. [Savepoints] serves the requests for savepoints.
package checkpoints

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/filestore"
	"github.com/gale/gale/nimbus/internal/leader/access"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/workers"
)

const (
	// The number of a topology's last checkpoint is stored at the first checkpoint, and then once per recordInterval.
	recordInterval = 30 * time.Second
	// A directory of checkpoints that nothing refers to is removed after orphanGrace.
	orphanGrace = time.Hour
	maxRetained = 4096
)

// Storage tracks where the checkpoints of live and killed topologies lie. Call [Storage.Load] first.
// It is then safe for concurrent use, and its lock is a leaf.
type Storage struct {
	Term       *term.Term
	Config     conf.Config
	Store      *cluster.CheckpointStore
	Records    *cluster.RecordStore
	Topologies *topologies.Editor
	Loader     *topologies.Loader
	Access     *access.Control
	Hosts      interface{ Supervisors() []cluster.Supervisor }
	Workers    interface {
		Metrics(topologyID string, slot gale.Slot) workers.Metrics
	}

	files *filestore.Store

	mu       sync.Mutex
	retained map[string]cluster.Retained
}

// Load reads the retained checkpoints, and opens the file store, whose files lie in contents.
func (st *Storage) Load(contents filestore.Contents) error {
	stored, err := st.Store.Directories(st.Term.Context())
	if err != nil {
		return err
	}
	retained, err := st.Store.AllRetained(st.Term.Context())
	st.retained = map[string]cluster.Retained{}
	for _, r := range retained {
		st.retained[r.Key] = r
	}
	st.files = filestore.New(st.Term.Context(), stored, contents, func(f cluster.Directory) error {
		if err := st.Term.StepDownOnError(st.Store.PutDirectory(st.Term.Context(), f)); !st.Term.Ended() {
			return err
		}
		return term.ErrEnded
	})
	return err
}

// latestStats returns the workers' last report on a topology's checkpoints, and whether the topology takes none.
func (st *Storage) latestStats(top *topologies.Topology) (stats gale.CheckpointStats, stateless bool) {
	for _, slot := range top.Assignment.Slots {
		if latest := st.Workers.Metrics(top.ID, slot).Latest; latest != nil && latest.Checkpoints != nil {
			return *latest.Checkpoints, false
		} else if latest != nil {
			stateless = stateless || latest.Stateless
		}
	}
	return stats, stateless || top.Record.Runtime != cluster.NativeRuntime
}

// withCheckpoint returns storage with the checkpoint that stats name, if that is newer and was not imported.
func withCheckpoint(storage gale.Storage, stats gale.CheckpointStats) gale.Storage {
	if !stats.Imported && stats.ID > storage.Checkpoint {
		storage.Checkpoint, storage.Location = stats.ID, stats.Location
	}
	return storage
}

// recordProgress stores how far a topology's checkpoints have come, so that a worker can tell a lost checkpoint log
// from a new one. recordedAt is when it last did.
func (st *Storage) recordProgress(top *topologies.Topology, recordedAt *time.Time) {
	stats, _ := st.latestStats(top)
	if withCheckpoint(top.Record.Storage, stats) == top.Record.Storage || time.Since(*recordedAt) < recordInterval {
		return
	}
	*recordedAt = time.Now()
	// The error is dropped: either the topology has been killed meanwhile, or the term has ended.
	_ = st.Topologies.Modify(topologies.Ref{ID: top.ID}, func(top *topologies.Topology) error {
		top.Record.Storage = withCheckpoint(top.Record.Storage, stats)
		return st.Term.StepDownOnError(st.Records.Put(st.Term.Context(), top.ID, top.Record))
	})
}

// Run records the progress of checkpoints, and cancels abandoned savepoints, until the term ends.
func Run(storage *Storage, savepoints *Savepoints) {
	isNative := func(r cluster.Record) bool { return r.Runtime == cluster.NativeRuntime }
	topologies.EachSecond(storage.Term, storage.Topologies.Registry, isNative, func(top *topologies.Topology, recordedAt *time.Time) {
		savepoints.expire(top)
		storage.recordProgress(top, recordedAt)
	})
}

// Place says where a new topology keeps its checkpoints. It resumes from the topology whose id is replaces, or else
// from the last one of its name.
func (st *Storage) Place(id string, s *admission.Submission, replaces string) error {
	var previous *cluster.Retained
	if r, exists := st.findRetained(cluster.StorageKey(s.Base.Name, s.Base.Principal)); exists {
		previous = &r
	}
	old, err := st.Topologies.Find(topologies.Ref{ID: replaces})
	if err == nil {
		previous = cmp.Or(st.leftBy(old), previous)
		// A restart repeats the configuration, but has long passed the savepoint in it.
		if cfg, _ := st.Loader.Conf(old.Record); old.Record.Storage.Checkpoint > 0 && conf.CheckpointFrom.Get(cfg) == conf.CheckpointFrom.Get(s.Conf) {
			delete(s.Conf, conf.CheckpointFrom.Name)
		}
	}
	if err := s.PlaceCheckpoints(id, st.Hosts.Supervisors(), previous); err != nil {
		return err
	}
	if from := conf.CheckpointFrom.Get(s.Conf); from != "" && old == nil {
		s.Record.Storage.Stopped = st.stoppedOrigin(from, s.Base)
	}
	chosen := conf.CheckpointFresh.Get(s.Conf) || conf.CheckpointFrom.Get(s.Conf) != ""
	if old != nil && old.Record.TakesCheckpoints() && !chosen && s.Record.Storage.Lineage == id && s.Record.Storage.From == "" {
		return fmt.Errorf("%q has state, which the new topology could not take over; use gale update, or set %s to drop it", s.Base.Name, conf.CheckpointFresh.Name)
	}
	return nil
}

// stoppedOrigin returns the lineage of the killed topology that the savepoint or checkpoint log at from belongs to.
// If the location's name matches none, it takes the last topology of the successor's name. It returns "" if a live
// topology has resumed that lineage.
func (st *Storage) stoppedOrigin(from string, successor storm.StormBase) (lineage string) {
	st.mu.Lock()
	retained := slices.Collect(maps.Values(st.retained))
	st.mu.Unlock()
	name := path.Base(from)
	for _, r := range retained {
		if name == r.Storage.Lineage || strings.HasPrefix(name, r.TopologyID+"-") {
			lineage = r.Storage.Lineage
			break
		} else if r.Key == cluster.StorageKey(successor.Name, successor.Principal) {
			lineage = r.Storage.Lineage
		}
	}
	if slices.ContainsFunc(st.Topologies.All(), func(top *topologies.Topology) bool {
		return topologies.StorageOf(st.Config, top.Topology).Lineage == lineage
	}) {
		return ""
	}
	return lineage
}

// Describe answers [gale.GetStorage].
func (st *Storage) Describe(caller auth.Caller, name string) gale.Storage {
	if top, err := st.Topologies.Find(topologies.Ref{Name: name}); err == nil {
		stats, _ := st.latestStats(top)
		return withCheckpoint(topologies.StorageOf(st.Config, top.Topology), stats)
	}
	owner, _ := st.Access.OwnerOf(caller) // One who may not submit has left nothing.
	key := cluster.StorageKey(name, owner)
	storage := gale.Storage{DeadLetters: checkpoint.NimbusScheme + deadletter.Dir(key)}
	if r, exists := st.findRetained(key); exists && !r.Expired {
		storage.Checkpoint, storage.Location = r.Storage.Checkpoint, r.Storage.Location
	}
	return storage
}
