package leader

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// A shipment is the content of blobs that are about to be staged.
type shipment struct {
	contents map[gale.Blob]io.Reader
	files    []*os.File
	err      error
}

func (s *shipment) add(blob gale.Blob, content io.Reader, err error) gale.Blob {
	if s.contents == nil {
		s.contents = map[gale.Blob]io.Reader{}
	}
	s.contents[blob], s.err = content, errors.Join(s.err, err)
	return blob
}

func (s *shipment) addFile(key string, upload blobs.Upload) gale.Blob {
	file, err := os.Open(upload.Path)
	if err == nil {
		s.files = append(s.files, file)
	}
	return s.add(gale.Blob{Key: key, Version: upload.Version}, file, err)
}

func (s *shipment) addBytes(key string, content []byte, err error) gale.Blob {
	if err != nil {
		err = invalid(err)
	}
	return s.add(gale.Blob{Key: key, Version: blobs.Version(content)}, bytes.NewReader(content), err)
}

// addSubmission notes the blobs in the submission's record.
func (s *shipment) addSubmission(id string, sub *admission.Submission, files blobs.Package) {
	r := &sub.Record
	r.Jar = s.addFile(stormwire.JarKey(id), files.Jar)
	code, err := stormwire.EncodeCode(sub.Code, sub.Conf, r.Runtime)
	r.Code = s.addBytes(stormwire.CodeKey(id), code, err)
	names := slices.Sorted(maps.Keys(files.Libraries))
	for _, name := range names {
		r.Libraries = append(r.Libraries, s.addFile(stormwire.LibraryKey(id, name), files.Libraries[name]))
	}
	for _, name := range conf.TopologyLibraries.Get(sub.Conf) {
		if !slices.Contains(names, name) {
			s.err = invalid(fmt.Errorf("%s lists %.300q, which was not uploaded", conf.TopologyLibraries.Name, name))
		}
	}
	cfg, err := stormwire.EncodeConf(sub.Conf)
	r.Conf = s.addBytes(stormwire.ConfKey(id), cfg, err)
}

// ship replicates. It holds no lock, so a large jar or an absent standby delays nothing else.
func (t *Term) ship(s *shipment, cfg conf.Config) (release func(), _ error) {
	for _, file := range s.files {
		defer file.Close()
	}
	if s.err != nil {
		return nil, s.err
	}
	return t.replicate(s.contents, cfg, forever)
}

// keptInfix follows the topology's id in the keys of the release that an update has left.
const keptInfix = "-previous"

// addCopy adds a release under other keys: it replaces the start of each.
func (t *Term) addCopy(s *shipment, r cluster.Release, from, to string) cluster.Release {
	r.Blobs = slices.Clone(r.Blobs)
	for i, blob := range r.Blobs {
		r.Blobs[i] = s.addFile(to+strings.TrimPrefix(blob.Key, from), t.Blobs.AsUpload(blob))
	}
	return r
}

// libraryFiles returns libraries as a supervisor takes them. prefix is the topology's id, with or without keptInfix.
func libraryFiles(prefix string, libraries []gale.Blob) (files []gale.File) {
	for _, blob := range libraries {
		files = append(files, gale.File{Blob: blob, LocalName: strings.TrimPrefix(blob.Key, stormwire.LibraryKey(prefix, "")), Dependency: true})
	}
	return files
}

// previousCode returns what the workers run that an update has yet to reach, or nil. files are the users' blobs.
func (t *topology) previousCode(files []gale.File) *gale.PreviousCode {
	if !t.Record.Update.Pending() {
		return nil
	}
	from := t.Record.WithRelease(t.Record.Update.From)
	return &gale.PreviousCode{
		CodeVersion: from.CodeVersion, Jar: from.Jar, Code: from.Code, Conf: from.Conf,
		Files: slices.Concat(files, libraryFiles(t.ID+keptInfix, from.Libraries)),
	}
}

// dropUnused removes the blobs that only the earlier of two records of a topology has. It needs writing.
func (t *Term) dropUnused(before, after cluster.Record) {
	used := append(after.Blobs(), after.KeptBlobs()...)
	for _, blob := range slices.Concat(before.Libraries, before.KeptBlobs()) {
		if !slices.ContainsFunc(used, func(b gale.Blob) bool { return b.Key == blob.Key }) && t.dropBlob(blob.Key) != nil {
			return
		}
	}
}

// Stored returns all that is stored of a topology, but for its blobs.
func (t *Term) Stored(ref Ref) (cluster.Topology, error) {
	top, err := t.find(ref)
	if err != nil {
		return cluster.Topology{}, err
	}
	return top.Topology, nil
}

// Running returns a topology with its code, its configuration and its files.
func (t *Term) Running(name string) (r admission.Running, files blobs.Package, _ error) {
	top, err := t.find(Ref{Name: name})
	if err != nil {
		return r, files, err
	}
	if top.broken != "" {
		return r, files, invalid(errors.New(top.broken))
	}
	r.Topology, files = top.Topology, blobs.Package{Jar: t.Blobs.AsUpload(top.Record.Jar), Libraries: map[string]blobs.Upload{}}
	for _, file := range libraryFiles(top.ID, top.Record.Libraries) {
		files.Libraries[file.LocalName] = t.Blobs.AsUpload(file.Blob)
	}
	r.Conf, err = t.storedConf(top.Record)
	if err == nil {
		r.Code, err = t.Code(Ref{ID: top.ID}, false)
	}
	return r, files, err
}
