package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gale/gale/topology"
)

// files is a topology.Committer. A transaction is a hidden file, and its commit a rename.
type files struct {
	dir   string
	name  string
	lines []byte
}

func (f *files) Open(*topology.Task) error { return os.MkdirAll(f.dir, 0o755) }

func (f *files) Begin(checkpoint int64) error {
	// A run that starts empty numbers its checkpoints anew, so the number alone would name an earlier run's file.
	f.name, f.lines = fmt.Sprintf("%09d-%s.tsv", checkpoint, rand.Text()), nil
	return nil
}

func (f *files) Execute(in topology.Tuple, _ *topology.Collector) error {
	f.lines = fmt.Appendf(f.lines, "%v\t%v\t%v\n", in.Field("minute"), in.Field("page"), in.Field("visits"))
	return nil
}

func (f *files) Prepare() (topology.Value, error) {
	if len(f.lines) == 0 {
		return topology.Value{}, nil
	}
	hidden, err := os.Create(filepath.Join(f.dir, "."+f.name))
	if err != nil {
		return topology.Value{}, err
	}
	_, err = hidden.Write(f.lines)
	return topology.String(f.name), errors.Join(err, hidden.Sync(), hidden.Close(), f.syncDir())
}

func (f *files) Commit(name topology.Value) error {
	err := os.Rename(filepath.Join(f.dir, "."+name.String()), filepath.Join(f.dir, name.String()))
	return errors.Join(ignoreNotExist(err), f.syncDir())
}

func (f *files) Abort(after, through int64) error {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		var checkpoint int64
		if n, _ := fmt.Sscanf(entry.Name(), ".%d-", &checkpoint); n == 1 && filepath.Ext(entry.Name()) == ".tsv" && after < checkpoint && checkpoint <= through {
			err = errors.Join(err, ignoreNotExist(os.Remove(filepath.Join(f.dir, entry.Name()))))
		}
	}
	return err
}

// ignoreNotExist forgives what an earlier commit, or another task's abort, has done already.
func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *files) syncDir() error {
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
