package blobservice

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

// A Batch collects the blobs of one release of a topology for [Writer.Stage], which also reports its errors.
type Batch struct {
	contents map[gale.Blob]io.Reader
	files    []*os.File
	err      error
}

func (b *Batch) add(blob gale.Blob, content io.Reader, err error) gale.Blob {
	if b.contents == nil {
		b.contents = map[gale.Blob]io.Reader{}
	}
	b.contents[blob], b.err = content, errors.Join(b.err, err)
	return blob
}

func (b *Batch) addFile(key string, upload blobs.Upload) gale.Blob {
	file, err := os.Open(upload.Path)
	if err == nil {
		b.files = append(b.files, file)
	}
	return b.add(gale.Blob{Key: key, Version: upload.Version}, file, err)
}

func (b *Batch) addBytes(key string, content []byte, err error) gale.Blob {
	if err != nil {
		err = admission.Invalid(err)
	}
	return b.add(gale.Blob{Key: key, Version: blobs.Version(content)}, bytes.NewReader(content), err)
}

// AddSubmission adds a submission's jar, code, libraries and configuration, and names them in its record.
func (b *Batch) AddSubmission(id string, sub *admission.Submission, files blobs.Package) {
	r := &sub.Record
	r.Jar = b.addFile(stormwire.JarKey(id), files.Jar)
	code, err := stormwire.EncodeCode(sub.Code, sub.Conf, r.Runtime)
	r.Code = b.addBytes(stormwire.CodeKey(id), code, err)
	names := slices.Sorted(maps.Keys(files.Libraries))
	for _, name := range names {
		r.Libraries = append(r.Libraries, b.addFile(stormwire.LibraryKey(id, name), files.Libraries[name]))
	}
	for _, name := range conf.TopologyLibraries.Get(sub.Conf) {
		if !slices.Contains(names, name) {
			b.err = admission.Invalid(fmt.Errorf("%s lists %.300q, which was not uploaded", conf.TopologyLibraries.Name, name))
		}
	}
	cfg, err := stormwire.EncodeConf(sub.Conf)
	r.Conf = b.addBytes(stormwire.ConfKey(id), cfg, err)
}

// AddCopy adds a stored release to a batch under other keys, which start with to in place of from.
func (w *Writer) AddCopy(b *Batch, r cluster.Release, from, to string) cluster.Release {
	r.Blobs = slices.Clone(r.Blobs)
	for i, blob := range r.Blobs {
		r.Blobs[i] = b.addFile(to+strings.TrimPrefix(blob.Key, from), w.Files.AsUpload(blob))
	}
	return r
}
