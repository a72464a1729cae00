package checkpoints

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// Retain keeps the checkpoints of a topology that is about to be removed. The caller holds the write lock.
func (st *Storage) Retain(top *topologies.Topology) error {
	if r := st.leftBy(top); r != nil {
		return st.putRetained(*r)
	}
	return nil
}

// leftBy returns what the next topology of this one's name would resume from, or nil.
func (st *Storage) leftBy(top *topologies.Topology) *cluster.Retained {
	stats, stateless := st.latestStats(top)
	if top.Record.Replay || top.Record.Runtime != cluster.NativeRuntime {
		return nil
	}
	cfg, _ := st.Loader.Conf(top.Record)
	r := &cluster.Retained{
		Key: topologies.StorageKey(top.Topology), TopologyID: top.ID, KilledSecs: time.Now().Unix(),
		Storage: withCheckpoint(topologies.StorageOf(st.Config, top.Topology), stats), Dir: conf.CheckpointDir.Get(cfg), Node: top.Record.CheckpointNode,
	}
	if stats.Imported {
		r.Storage.From = cmp.Or(conf.CheckpointFrom.Get(cfg), r.Storage.From)
	}
	if r.Storage.Checkpoint > 0 || stats.Imported {
		return r
	}
	// No checkpoint was reported. But a topology that is killed just after its start may have taken one all the same.
	if old, exists := st.findRetained(r.Key); exists && old.Storage.Lineage != r.Storage.Lineage {
		return nil
	}
	if r.Storage.OnNimbus && r.Dir == "" {
		if _, exists := st.files.Stat(r.Storage.Lineage); !exists {
			return nil
		}
	} else if stateless || top.Assignment.Epoch == 0 || len(top.Record.Platforms) == 0 && !top.Record.ExactlyOnce {
		return nil
	}
	return r
}

func (st *Storage) findRetained(key string) (cluster.Retained, bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	r, exists := st.retained[key]
	return r, exists
}

// putRetained must be called with the write lock held.
func (st *Storage) putRetained(r cluster.Retained) error {
	st.mu.Lock()
	st.retained[r.Key] = r
	st.mu.Unlock()
	return st.Term.StepDownOnError(st.Store.PutRetained(st.Term.Context(), r))
}

// Forget makes the next topology with this storage key start empty. The caller holds the write lock.
func (st *Storage) Forget(key string) error {
	if _, exists := st.findRetained(key); !exists {
		return nil
	}
	st.mu.Lock()
	delete(st.retained, key)
	st.mu.Unlock()
	return st.Term.StepDownOnError(st.Store.DeleteRetained(st.Term.Context(), key))
}

// Clean removes the checkpoints that no topology will resume from. Savepoints and dead letters stay. The caller holds
// the write lock.
func (st *Storage) Clean() {
	used := map[string]bool{}
	use := func(storage gale.Storage) {
		used[storage.Lineage], used[strings.TrimPrefix(storage.From, checkpoint.NimbusScheme)] = true, true
	}
	for _, top := range st.Topologies.All() {
		use(topologies.StorageOf(st.Config, top.Topology))
	}
	st.mu.Lock()
	retained := slices.SortedFunc(maps.Values(st.retained), func(a, b cluster.Retained) int { return cmp.Compare(b.KilledSecs, a.KilledSecs) })
	st.mu.Unlock()
	retention := conf.CheckpointRetentionDays.Duration(st.Config)
	for i, r := range retained {
		old := time.Since(time.Unix(r.KilledSecs, 0)) > retention && !used[r.Storage.Lineage]
		switch {
		case i >= maxRetained || old && r.Storage.Location == "":
			_ = st.Forget(r.Key)
		case old && !r.Expired && strings.HasPrefix(r.Storage.Location, checkpoint.NimbusScheme):
			r.Expired = true
			_ = st.putRetained(r)
		case !r.Expired:
			use(r.Storage)
		}
	}
	for _, name := range st.files.Names() {
		if used[name] || strings.Contains(name, "/") {
			continue
		}
		if f, exists := st.files.Stat(name); exists && time.Since(time.Unix(f.WrittenSecs, 0)) > orphanGrace {
			st.Term.Log.Info("removing old checkpoints", "folder", name)
			st.Term.Warn("cannot remove old checkpoints", st.files.Remove(gale.FileArgs{Directory: name}), "folder", name)
		}
	}
}
