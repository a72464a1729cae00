package leader

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/admission"
)

// isRenumbered reports whether a rebalance of JStorm's has changed a topology's tasks.
func (e *estate) isRenumbered(top *cluster.Topology) bool {
	if e.State.Layout.Family() != jvm.JStorm {
		return false
	}
	tasks, err := e.State.Layout.(*jstormlayout.Layout).Tasks(e.ctx, top.ID)
	return err == nil && !slices.Equal(tasks, top.Record.Tasks)
}

// addJStorms completes the record of a topology of JStorm: its tasks as they are numbered, its libraries and its wishes.
func (e *estate) addJStorms(id string, r *cluster.Record, stored admission.Stored) (err error) {
	if e.State.Layout.Family() != jvm.JStorm {
		return nil
	}
	r.Tasks, err = e.State.Layout.(*jstormlayout.Layout).Tasks(e.ctx, id)
	if err != nil {
		return err
	}
	r.Libraries = nil
	for _, name := range conf.TopologyLibraries.Get(stored.Conf) {
		key := stormwire.LibraryKey(id, name)
		entry, known := e.entries[key]
		if !known {
			entry, err = e.obtain(key, id)
			if err != nil {
				return errors.Join(e.lacks(key), err)
			}
			entry.Sequence = 1
		}
		r.Libraries, r.TakenOver = append(r.Libraries, entry.Blob), append(r.TakenOver, entry)
	}
	topology, err := stormwire.ToModel(&stored.Code)
	if err != nil {
		return err
	}
	// JStorm passes over a worker that it cannot read.
	r.Workers, err = admission.DescribeJStorm(topology, *r, conf.Merge(e.Policy.Conf, stored.Conf))
	e.warn("a topology's own assignment is ignored", err, "topology", id)
	r.Workers.MetricsOff = e.State.Layout.(*jstormlayout.Layout).MetricsOff(e.ctx, id)
	return nil
}

// obtain is [replica.Shelf.Obtain], and else looks where JStorm up to 2.1 keeps the file of a topology.
func (e *estate) obtain(key, id string) (gale.BlobEntry, error) {
	entry, err := e.Blobs.FetchLegacy(e.ctx, key, e.byTime)
	if err == nil || e.State.Layout.Family() != jvm.JStorm || id == "" {
		return entry, err
	}
	file, absent := os.Open(e.oldFile(id, key))
	if absent != nil {
		return entry, err
	}
	defer file.Close()
	entry.Blob, err = e.Blobs.Receive(key, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
	return entry, err
}

func (t *Term) oldFolder(id string) string {
	return filepath.Join(t.LocalDir, "nimbus", "stormdist", id)
}

func (t *Term) oldFile(id, key string) string {
	if name, isLibrary := strings.CutPrefix(key, stormwire.LibraryKey(id, "")); isLibrary {
		return filepath.Join(t.oldFolder(id), "lib", filepath.Base(name))
	}
	return filepath.Join(t.oldFolder(id), strings.TrimPrefix(key, id+"-"))
}

// keepOldFiles links a topology's blobs to where the Nimbus of JStorm 2.1 looks, which would else delete the topology.
func (t *Term) keepOldFiles(top cluster.Topology) {
	if jvm.Family(top.Record.Runtime) != jvm.JStorm || !jvm.Before(top.Record.Runtime, 2, 2) {
		return
	}
	for _, blob := range top.Record.Blobs() {
		t.warn("cannot keep a file for JStorm", t.Blobs.CopyTo(blob, t.oldFile(top.ID, blob.Key)), "key", blob.Key)
	}
}
