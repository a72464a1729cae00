// Package files writes a table of JSON-lines or Parquet files, in Hive's partition folders, to a local or mounted folder.
package files

import (
	"errors"
	"os"
	"path/filepath"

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
	return filesink.Add(t, id, s.Table, nil, func(*topology.Task) (filesink.System, error) { return disk{}, nil })
}

type disk struct{}

func (disk) Location(dir string) string { return "file://" + dir }

func (disk) Write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Sync(), f.Close(), syncFolder(path))
}

func (disk) Rename(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncFolder(to)
}

func syncFolder(of string) error {
	dir, err := os.Open(filepath.Dir(of))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (disk) List(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (disk) Remove(path string) error { return os.Remove(path) }

func (disk) Close() error { return nil }
