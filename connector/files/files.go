// Package files writes a table of JSON-lines or Parquet files, in Hive's partition folders, to a local or mounted folder.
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

// Sink is the settings of [AddSink].
type Sink struct {
	connector.Table `yaml:",inline"`
}

// AddSink adds a bolt that writes each tuple as a row. A file appears only once it is complete,
// and in an exactly-once topology only with its checkpoint. There, all hosts must see the same folder.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	return filesink.Add(t, id, s.Table, nil, func(*topology.Task) (filesink.FileSystem, error) {
		return localFileSystem{table: filepath.Clean(s.Dir), sync: syncDir}, nil
	})
}

type localFileSystem struct {
	// table is the table's folder.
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

// mkdirAllSync is os.MkdirAll that outlasts a power cut, for which each folder's parent must be synced.
// Within the table it also syncs the parents of folders that exist, since another task may just have made them.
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
