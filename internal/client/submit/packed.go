package submit

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/jar"
)

// Bundle is a packed topology.
type Bundle struct {
	model.Description
	// Name is what the topology's source calls it.
	Name string
	Jar  string
	// Resources is the folder that was packed, if it is known.
	Resources string
	// Inactive submits the topology with its spouts paused.
	Inactive bool

	scratch string
}

// Close deletes the files that were made for the bundle.
func (b *Bundle) Close() error { return os.RemoveAll(b.scratch) }

// newBundle returns a bundle that fill has made in a scratch folder.
func newBundle(name string, fill func(*Bundle) error) (*Bundle, error) {
	// The compiler and the program run in other folders.
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(temp, "gale-submit-")
	if err != nil {
		return nil, err
	}
	b := &Bundle{Name: name, Jar: filepath.Join(scratch, "topology.jar"), scratch: scratch}
	if err := fill(b); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Bundle) pack(contents jar.Contents) error {
	if b.Resources != "" {
		contents.Resources = os.DirFS(b.Resources)
	}
	contents.Name, contents.Topology, contents.Conf = b.Name, b.Topology, b.Conf
	f, err := os.Create(b.Jar)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 256<<10)
	return errors.Join(jar.Pack(w, contents), w.Flush(), f.Close())
}

// Scripts packs a topology of shell components with the folder of their
// scripts, if it has one. more maps further resources to their files.
func Scripts(name string, d model.Description, resources string, more map[string]string) (*Bundle, error) {
	if info, err := os.Stat(resources); resources != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("%s is no folder; name the one with the topology's scripts", resources)
	}
	return newBundle(name, func(b *Bundle) error {
		b.Description, b.Resources = d, resources
		return b.pack(jar.Contents{ExtraFiles: more})
	})
}

// Packed returns the bundle of a jar that an earlier one has left.
func Packed(path string) (*Bundle, error) {
	label, err := jar.ReadLabel(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Bundle{Description: label.Description, Name: label.Name, Jar: path}, nil
}
