package topologies

import (
	"errors"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// PreviousInfix follows the topology's id in the blob keys of the release that an update replaces.
const PreviousInfix = "-previous"

// BlobEntries returns the catalog's entries for a topology's own blobs, including those kept for a rollback.
func BlobEntries(top cluster.Topology) (entries []gale.BlobEntry) {
	for _, blob := range append(top.Record.Blobs(), top.Record.KeptBlobs()...) {
		entry := gale.BlobEntry{Blob: blob, Sequence: 1, Meta: blobs.OpenMeta(), WrittenSecs: int64(top.Base.LaunchTimeSecs)}
		if top.Base.Principal != "" {
			// Only a Nimbus of Storm reads this ACL, if it takes the cluster back.
			entry.Meta = blobs.OwnMeta(top.Base.Owner)
		}
		if blob == top.Record.Conf {
			entry.Sequence = int32(top.Record.CodeVersion)
		}
		if i := slices.IndexFunc(top.Record.TakenOver, func(e gale.BlobEntry) bool { return e.Key == blob.Key }); i >= 0 {
			entry = top.Record.TakenOver[i]
			if entry.Blob != blob {
				entry.Blob, entry.StormVersion, entry.Sequence = blob, 0, entry.Sequence+int32(top.Record.CodeVersion)
			}
		}
		// A rollback lowers the code version by one, and the sequence must still rise.
		entry.Sequence += 2 * top.Record.Revisions
		entries = append(entries, entry)
	}
	return entries
}

// LibraryFiles returns libraries as a supervisor downloads them. prefix is the topology's id, with or without [PreviousInfix].
func LibraryFiles(prefix string, libraries []gale.Blob) (files []gale.File) {
	for _, blob := range libraries {
		files = append(files, gale.File{Blob: blob, LocalName: strings.TrimPrefix(blob.Key, stormwire.LibraryKey(prefix, "")), Dependency: true})
	}
	return files
}

// previousCode returns the code of the workers that a pending update has yet to replace, or nil. files are the users' blobs.
func (t *Topology) previousCode(files []gale.File) *gale.PreviousCode {
	if !t.Record.UpdatePending() {
		return nil
	}
	from := t.Record.WithRelease(t.Record.Update.From)
	return &gale.PreviousCode{
		CodeVersion: from.CodeVersion, Jar: from.Jar, Code: from.Code, Conf: from.Conf,
		Files: slices.Concat(files, LibraryFiles(t.ID+PreviousInfix, from.Libraries)),
	}
}

// A Loader decodes topologies' blobs from this Nimbus's disk.
type Loader struct {
	Topologies *Registry
	Blobs      *blobs.Store
}

// Conf returns a topology's configuration, with its secrets.
func (l *Loader) Conf(r cluster.Record) (conf.Config, error) {
	content, err := l.Blobs.Read(r.Conf)
	if err != nil {
		return nil, err
	}
	return stormwire.DecodeConf(content)
}

// Code returns a topology's components, without the system's.
func (l *Loader) Code(r cluster.Record) (code storm.StormTopology, _ error) {
	content, err := l.Blobs.Read(r.Code)
	if err == nil {
		err = stormwire.Decode(content, &code)
	}
	return code, err
}

// Stored returns a topology's code and configuration, and the path of its jar.
func (l *Loader) Stored(r cluster.Record) (s admission.Stored, err error) {
	jar, err := l.Blobs.Open(r.Jar)
	if err != nil {
		return s, err
	}
	defer jar.Close()
	s.JarPath = jar.Name()
	s.Code, err = l.Code(r)
	if err == nil {
		s.Conf, err = l.Conf(r)
	}
	return s, err
}

// Running returns a topology with all that is needed to submit it again.
func (l *Loader) Running(name string) (r admission.Running, files blobs.Package, _ error) {
	top, err := l.Topologies.Find(Ref{Name: name})
	if err != nil {
		return r, files, err
	}
	if top.Broken != "" {
		return r, files, admission.Invalid(errors.New(top.Broken))
	}
	r.Topology = top.Topology
	files = blobs.Package{Jar: l.Blobs.AsUpload(top.Record.Jar), Libraries: map[string]blobs.Upload{}}
	for _, file := range LibraryFiles(top.ID, top.Record.Libraries) {
		files.Libraries[file.LocalName] = l.Blobs.AsUpload(file.Blob)
	}
	r.Conf, err = l.Conf(top.Record)
	if err == nil {
		r.Code, err = l.Code(top.Record)
	}
	return r, files, err
}
