package submit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/jar"
)

// PackedTopology is a topology that is ready to submit: its jar, its components and its configuration.
type PackedTopology struct {
	model.Description
	// Name is what the topology's source calls it.
	Name string
	Jar  string
	// Resources is the directory that was packed, if it is known.
	Resources string
	// Inactive submits the topology with its spouts paused.
	Inactive bool

	tempDir string
	// scriptArgs are a Python program's arguments, for a local run in Resources.
	scriptArgs []string
}

// Close deletes the temporary files that were made to pack the topology.
func (pt *PackedTopology) Close() error { return os.RemoveAll(pt.tempDir) }

// newPackedTopology creates a temporary directory, and has fill write the jar there.
func newPackedTopology(name string, fill func(*PackedTopology) error) (*PackedTopology, error) {
	// The path must be absolute, because the compiler and the program run in other directories.
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	tempDir, err := os.MkdirTemp(temp, "gale-submit-")
	if err != nil {
		return nil, err
	}
	pt := &PackedTopology{Name: name, Jar: filepath.Join(tempDir, "topology.jar"), tempDir: tempDir}
	if err := fill(pt); err != nil {
		return nil, errors.Join(err, pt.Close())
	}
	return pt, nil
}

func (pt *PackedTopology) writeJar(contents jar.Contents) error {
	if pt.Resources != "" {
		contents.Resources = os.DirFS(pt.Resources)
	}
	contents.Name, contents.Topology, contents.Conf = pt.Name, pt.Topology, pt.Conf
	f, err := os.Create(pt.Jar)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 256<<10)
	return errors.Join(jar.Pack(w, contents), w.Flush(), f.Close())
}

// PackScripts packs a topology of shell components with the directory of their scripts, which may be "". extraFiles
// maps the names of further resources to their files.
func PackScripts(name string, d model.Description, resources string, extraFiles map[string]string) (*PackedTopology, error) {
	if info, err := os.Stat(resources); resources != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("%s is no folder; name the one with the topology's scripts", resources)
	}
	return newPackedTopology(name, func(pt *PackedTopology) error {
		pt.Description, pt.Resources = d, resources
		return pt.writeJar(jar.Contents{ExtraFiles: extraFiles})
	})
}

// PackPython packs a Python program with its arguments, and with some of the files in its directory, by their names in
// it. A local run uses the directory itself.
func PackPython(name string, d model.Description, args []string, dir string, names []string) (*PackedTopology, error) {
	files := map[string]string{}
	for _, name := range names {
		files[name] = filepath.Join(dir, filepath.FromSlash(name))
	}
	return newPackedTopology(name, func(pt *PackedTopology) error {
		pt.Description = d
		err := pt.writeJar(jar.Contents{ExtraFiles: files, Args: args})
		pt.Resources, pt.scriptArgs = dir, args
		return err
	})
}

// OpenJar returns the topology of a jar that gale pack has written.
func OpenJar(path string) (*PackedTopology, error) {
	label, err := jar.ReadLabel(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &PackedTopology{Description: label.Description, Name: label.Name, Jar: path}, nil
}

// SaveJar copies the jar to a path. A file that is there is replaced only once the copy is complete.
func (pt *PackedTopology) SaveJar(path string) error {
	in, err := os.Open(pt.Jar)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = out.Cleanup() }()
	if _, err := io.Copy(out, in); err != nil {
		return err
	}
	return out.CloseAtomicallyReplace()
}
