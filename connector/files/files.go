// Package files has a sink that writes a table of JSON-lines or Parquet files to a local or mounted directory,
// partitioned as Hive expects. Start with [AddSink]. docs/connectors/files.md is the guide.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/filesink"
	"github.com/gale/gale/topology"
)

// Sink has the settings of [AddSink].
type Sink struct {
	connector.Table `yaml:",inline"`
}

// AddSink adds a bolt that writes each tuple as a row. A file appears in the table only when it is complete. In an
// exactly-once topology, it appears when its checkpoint is complete, and all hosts must then share the directory.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	return filesink.Add(t, id, s.Table, nil, func(*topology.Task) (filesink.FileSystem, error) {
		return localFileSystem{table: filepath.Clean(s.Dir), sync: syncDir}, nil
	})
}

type localFileSystem struct {
	// table is the table's directory.
	table string
	sync  func(dir string) error
}

func (localFileSystem) Location(dir string) string { return "file://" + dir }

func (d localFileSystem) Write(path string, content []byte) error {
	if err := d.mkdirAllSync(filepath.Dir(path)); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Sync(), f.Close(), d.sync(filepath.Dir(path)))
}

func (d localFileSystem) Rename(from, to string) error {
	if err := d.mkdirAllSync(filepath.Dir(to)); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return d.sync(filepath.Dir(to))
}

// mkdirAllSync is like os.MkdirAll, but syncs the parent of each directory, so that the result survives a power
// failure. Within the table it also does that for existing directories, because another task may just have created
// them.
func (d localFileSystem) mkdirAllSync(dir string) error {
	parent := filepath.Dir(dir)
	_, err := os.Stat(dir)
	if inTable := strings.HasPrefix(dir, d.table+"/"); parent == dir || !inTable && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.mkdirAllSync(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.sync(parent)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (localFileSystem) List(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (localFileSystem) Remove(path string) error { return os.Remove(path) }

func (localFileSystem) Close() error { return nil }
