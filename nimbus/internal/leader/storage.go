package leader

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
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
)

const (
	// The number of a topology's last checkpoint is stored at its first, and then after each checkpointNoteGap.
	checkpointNoteGap = 30 * time.Second
	// A folder of checkpoints that nothing refers to stays for orphanGrace.
	orphanGrace = time.Hour
	maxRetained = 4096
)

func (t *Term) loadStorage() error {
	stored, err := t.State.Checkpoints.Directories(t.ctx)
	if err != nil {
		return err
	}
	retained, err := t.State.Checkpoints.AllRetained(t.ctx)
	for _, r := range retained {
		t.retained[r.Key] = r
	}
	t.folders = filestore.New(t.ctx, stored, t.catalog, func(f cluster.Directory) error {
		if err := t.wrote(t.State.Checkpoints.PutDirectory(t.ctx, f)); !t.Ended() {
			return err
		}
		return errTermEnded
	})
	return err
}

func storageKeyOf(top cluster.Topology) string {
	return cluster.StorageKey(top.Base.Name, top.Base.Principal)
}

// storageOf completes what is stored. With an embedded store there can be no other host, so its own disk will do.
func (t *Term) storageOf(top cluster.Topology) gale.Storage {
	if top.Record.Runtime != cluster.NativeRuntime {
		return gale.Storage{}
	}
	storage := top.Record.Storage
	storage.Lineage = cmp.Or(storage.Lineage, top.ID)
	storage.OnNimbus = top.Record.CheckpointNode == "" && conf.EmbeddedStore.Get(t.Policy.Conf) == ""
	storage.DeadLetters = checkpoint.NimbusScheme + deadletter.Dir(storageKeyOf(top))
	return storage
}

// checkpointsOf returns what the workers have last said of a topology's checkpoints, and whether they say that it takes none.
func (t *Term) checkpointsOf(top *topology) (stats gale.CheckpointStats, stateless bool) {
	for _, slot := range top.Assignment.Slots {
		if latest := t.figuresOf(top.ID, slot).Latest; latest != nil && latest.Checkpoints != nil {
			return *latest.Checkpoints, false
		} else if latest != nil {
			stateless = stateless || latest.Stateless
		}
	}
	return stats, stateless || top.Record.Runtime != cluster.NativeRuntime
}

// withCheckpoint returns storage with the checkpoint that stats name, if that is a later one of its own.
func withCheckpoint(storage gale.Storage, stats gale.CheckpointStats) gale.Storage {
	if !stats.Imported && stats.ID > storage.Checkpoint {
		storage.Checkpoint, storage.Location = stats.ID, stats.Location
	}
	return storage
}

// noteCheckpoints stores how far each topology's checkpoints have come, so that a worker can tell a lost log from a new one.
func (t *Term) noteCheckpoints() {
	eachSecond(t, func(r cluster.Record) bool { return r.Runtime == cluster.NativeRuntime }, func(top *topology, notedAt *time.Time) {
		t.expireSavepoint(top)
		stats, _ := t.checkpointsOf(top)
		if withCheckpoint(top.Record.Storage, stats) == top.Record.Storage || time.Since(*notedAt) < checkpointNoteGap {
			return
		}
		*notedAt = time.Now()
		_ = t.adjust(Ref{ID: top.ID}, func(top *topology) error { // It may have been killed meanwhile.
			top.Record.Storage = withCheckpoint(top.Record.Storage, stats)
			return t.wrote(t.State.Records.Put(t.ctx, top.ID, top.Record))
		})
	})
}

// leftBy returns what the next topology of this one's name is to resume from, or nil.
func (t *Term) leftBy(top *topology) *cluster.Retained {
	stats, stateless := t.checkpointsOf(top)
	if top.Record.Replay || top.Record.Runtime != cluster.NativeRuntime {
		return nil
	}
	cfg, _ := t.storedConf(top.Record)
	r := &cluster.Retained{
		Key: storageKeyOf(top.Topology), TopologyID: top.ID, KilledSecs: time.Now().Unix(),
		Storage: withCheckpoint(t.storageOf(top.Topology), stats), Dir: conf.CheckpointDir.Get(cfg), Node: top.Record.CheckpointNode,
	}
	if stats.Imported {
		r.Storage.From = cmp.Or(conf.CheckpointFrom.Get(cfg), r.Storage.From)
	}
	if r.Storage.Checkpoint > 0 || stats.Imported {
		return r
	}
	// It was killed within moments of its start, or has never started, so it may have checkpoints that were not reported.
	if old, exists := t.findRetained(r.Key); exists && old.Storage.Lineage != r.Storage.Lineage {
		return nil
	}
	if r.Storage.OnNimbus && r.Dir == "" {
		if _, exists := t.folders.Stat(r.Storage.Lineage); !exists {
			return nil
		}
	} else if stateless || top.Assignment.Epoch == 0 || len(top.Record.Platforms) == 0 && !top.Record.ExactlyOnce {
		return nil
	}
	return r
}

func (t *Term) findRetained(key string) (cluster.Retained, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, exists := t.retained[key]
	return r, exists
}

// retain needs writing. It does nothing with nil.
func (t *Term) retain(r *cluster.Retained) error {
	if r == nil {
		return nil
	}
	t.mu.Lock()
	t.retained[r.Key] = *r
	t.mu.Unlock()
	return t.wrote(t.State.Checkpoints.PutRetained(t.ctx, *r))
}

// forgetRetained needs writing.
func (t *Term) forgetRetained(key string) error {
	if _, exists := t.findRetained(key); !exists {
		return nil
	}
	t.mu.Lock()
	delete(t.retained, key)
	t.mu.Unlock()
	return t.wrote(t.State.Checkpoints.DeleteRetained(t.ctx, key))
}

// placeCheckpoints lets a new topology resume from the one that it replaces, or else from the last of its name.
func (t *Term) placeCheckpoints(id string, s *admission.Submission, replaces string) error {
	var previous *cluster.Retained
	if r, exists := t.findRetained(cluster.StorageKey(s.Base.Name, s.Base.Principal)); exists {
		previous = &r
	}
	old, err := t.find(Ref{ID: replaces})
	if err == nil {
		previous = cmp.Or(t.leftBy(old), previous)
		// A restart repeats the configuration, but has long passed the savepoint in it.
		if cfg, _ := t.storedConf(old.Record); old.Record.Storage.Checkpoint > 0 && conf.CheckpointFrom.Get(cfg) == conf.CheckpointFrom.Get(s.Conf) {
			delete(s.Conf, conf.CheckpointFrom.Name)
		}
	}
	if err := s.PlaceCheckpoints(id, t.liveSupervisors(), previous); err != nil {
		return err
	}
	if from := conf.CheckpointFrom.Get(s.Conf); from != "" && old == nil {
		s.Record.Storage.Stopped = t.stoppedOrigin(from, s.Base)
	}
	chosen := conf.CheckpointFresh.Get(s.Conf) || conf.CheckpointFrom.Get(s.Conf) != ""
	if old != nil && old.Record.TakesCheckpoints() && !chosen && s.Record.Storage.Lineage == id && s.Record.Storage.From == "" {
		return fmt.Errorf("%q has state, which the new topology could not take over; use gale update, or set %s to drop it", s.Base.Name, conf.CheckpointFresh.Name)
	}
	return nil
}

// stoppedOrigin returns the lineage of the killed topology that a savepoint or a log of checkpoints
// comes from, unless another has resumed it. Without a match by name, that is the last one of the new topology's name.
func (t *Term) stoppedOrigin(from string, successor storm.StormBase) (lineage string) {
	t.mu.Lock()
	retained := slices.Collect(maps.Values(t.retained))
	t.mu.Unlock()
	name := path.Base(from)
	for _, r := range retained {
		if name == r.Storage.Lineage || strings.HasPrefix(name, r.TopologyID+"-") {
			lineage = r.Storage.Lineage
			break
		} else if r.Key == cluster.StorageKey(successor.Name, successor.Principal) {
			lineage = r.Storage.Lineage
		}
	}
	if slices.ContainsFunc(t.all(), func(top *topology) bool { return t.storageOf(top.Topology).Lineage == lineage }) {
		return ""
	}
	return lineage
}

// Storage answers [gale.GetStorage].
func (t *Term) Storage(caller auth.Caller, name string) gale.Storage {
	if top, err := t.find(Ref{Name: name}); err == nil {
		stats, _ := t.checkpointsOf(top)
		return withCheckpoint(t.storageOf(top.Topology), stats)
	}
	owner, _ := t.ownerOf(caller) // One who may not submit has left nothing.
	key := cluster.StorageKey(name, owner)
	storage := gale.Storage{DeadLetters: checkpoint.NimbusScheme + deadletter.Dir(key)}
	if r, exists := t.findRetained(key); exists && !r.Expired {
		storage.Checkpoint, storage.Location = r.Storage.Checkpoint, r.Storage.Location
	}
	return storage
}

// cleanStorage removes the checkpoints that no topology will resume from. Savepoints and dead letters stay. It needs writing.
func (t *Term) cleanStorage() {
	used := map[string]bool{}
	use := func(storage gale.Storage) {
		used[storage.Lineage], used[strings.TrimPrefix(storage.From, checkpoint.NimbusScheme)] = true, true
	}
	for _, top := range t.all() {
		use(t.storageOf(top.Topology))
	}
	t.mu.Lock()
	retained := slices.SortedFunc(maps.Values(t.retained), func(a, b cluster.Retained) int { return cmp.Compare(b.KilledSecs, a.KilledSecs) })
	t.mu.Unlock()
	retention := conf.CheckpointRetentionDays.Duration(t.Policy.Conf)
	for i, r := range retained {
		old := time.Since(time.Unix(r.KilledSecs, 0)) > retention && !used[r.Storage.Lineage]
		switch {
		case i >= maxRetained || old && r.Storage.Location == "":
			_ = t.forgetRetained(r.Key)
		case old && !r.Expired && strings.HasPrefix(r.Storage.Location, checkpoint.NimbusScheme):
			r.Expired = true
			_ = t.retain(&r)
		case !r.Expired:
			use(r.Storage)
		}
	}
	for _, name := range t.folders.Names() {
		if used[name] || strings.Contains(name, "/") {
			continue
		}
		if f, exists := t.folders.Stat(name); exists && time.Since(time.Unix(f.WrittenSecs, 0)) > orphanGrace {
			t.Log.Info("removing old checkpoints", "folder", name)
			t.warn("cannot remove old checkpoints", t.folders.Remove(gale.FileArgs{Folder: name}), "folder", name)
		}
	}
}
