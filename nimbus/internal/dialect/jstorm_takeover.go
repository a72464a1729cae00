package dialect

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// Renumbered implements [Takeover]. JStorm's rebalance can add and remove tasks.
func (j JStorm) Renumbered(ctx context.Context, top cluster.Topology) bool {
	tasks, err := j.layout.Tasks(ctx, top.ID)
	return err == nil && !slices.Equal(tasks, top.Record.Tasks)
}

// CompleteRecord implements [Takeover]. It adds the tasks as JStorm has numbered them, the libraries, and what the
// topology asks of its workers.
func (j JStorm) CompleteRecord(ctx context.Context, r *cluster.Record, top LegacyTopology, warn Warn) (err error) {
	r.Tasks, err = j.layout.Tasks(ctx, top.ID)
	if err != nil {
		return err
	}
	r.Libraries = nil
	for _, name := range conf.TopologyLibraries.Get(top.Conf) {
		entry, err := top.Library(stormwire.LibraryKey(top.ID, name))
		if err != nil {
			return err
		}
		r.Libraries = append(r.Libraries, entry.Blob)
		r.TakenOver = append(r.TakenOver, entry)
	}
	topology, err := stormwire.ToModel(top.Code)
	if err != nil {
		return err
	}
	// JStorm, too, ignores a user-defined assignment that it cannot read.
	r.Workers, err = j.DescribeWorkers(topology, r.Tasks, conf.Merge(top.ClusterConf, top.Conf))
	warn("a topology's own assignment is ignored", err, "topology", top.ID)
	r.Workers.MetricsOff = j.layout.MetricsOff(ctx, top.ID)
	return nil
}

// StoresWholeBase implements [Takeover]. JStorm's nodes do not say how many workers a topology asks for.
func (JStorm) StoresWholeBase() bool { return false }

// OpenFile implements [Takeover].
func (j JStorm) OpenFile(topologyID, key string) (*os.File, error) {
	return os.Open(j.filePath(topologyID, key))
}

// KeepFiles implements [LegacyFiles]. JStorm has a blob store only from 2.2 on. An earlier Nimbus deletes each
// topology whose files it does not find under stormdist.
func (j JStorm) KeepFiles(top cluster.Topology, from *blobs.Store, warn Warn) {
	if jvm.Family(top.Record.Runtime) != jvm.JStorm || !jvm.Before(top.Record.Runtime, 2, 2) {
		return
	}
	for _, blob := range top.Record.Blobs() {
		warn("cannot keep a file for JStorm", from.CopyTo(blob, j.filePath(top.ID, blob.Key)), "key", blob.Key)
	}
}

// RemoveFiles implements [LegacyFiles]. The id may be the name of any node, so it is not trusted as a path.
func (j JStorm) RemoveFiles(topologyID string) error {
	if filepath.Base(topologyID) != topologyID || !filepath.IsLocal(topologyID) {
		return nil
	}
	return os.RemoveAll(j.directory(topologyID))
}

func (j JStorm) directory(topologyID string) string {
	return filepath.Join(j.localDir, "nimbus", "stormdist", topologyID)
}

func (j JStorm) filePath(topologyID, key string) string {
	if name, isLibrary := strings.CutPrefix(key, stormwire.LibraryKey(topologyID, "")); isLibrary {
		return filepath.Join(j.directory(topologyID), "lib", filepath.Base(name))
	}
	return filepath.Join(j.directory(topologyID), strings.TrimPrefix(key, topologyID+"-"))
}

// BlobSource implements [Dialect].
func (JStorm) BlobSource(nimbus thrift.Caller) thrift.Caller { return jstormSource{nimbus} }

// jstormSource lets Storm's calls fetch blobs from a Nimbus of JStorm 2.2 or later.
type jstormSource struct{ thrift.Caller }

func (s jstormSource) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	switch method.Name {
	case storm.BeginBlobDownload.Name:
		method = jstorm.BeginBlobDownload.Signature
	case storm.GetBlobMeta.Name:
		meta, err := jstorm.GetBlobMeta.Call(ctx, s.Caller, *args.(*storm.KeyArgs))
		*result.(*storm.ReadableBlobMeta) = storm.ReadableBlobMeta{Version: meta.Version}
		return err
	}
	return s.Caller.Invoke(ctx, method, args, result)
}
