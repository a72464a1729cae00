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

// files is a sink that writes each result exactly once, by implementing topology.Committer. Each checkpoint has one
// transaction. Prepare writes it to a hidden file, and Commit renames that file once the checkpoint is complete.
type files struct {
	dir   string
	name  string
	lines []byte
}

func (f *files) Open(*topology.Task) error { return os.MkdirAll(f.dir, 0o755) }

// Begin starts the transaction of a checkpoint.
func (f *files) Begin(checkpoint int64) error {
	// A run that starts with no state numbers its checkpoints from the start again. The random part keeps it from
	// overwriting an earlier run's file.
	f.name, f.lines = fmt.Sprintf("%09d-%s.tsv", checkpoint, rand.Text()), nil
	return nil
}

func (f *files) Execute(in topology.Tuple, _ *topology.Collector) error {
	f.lines = fmt.Appendf(f.lines, "%v\t%v\t%v\n", in.Field("minute"), in.Field("page"), in.Field("visits"))
	return nil
}

// Prepare makes the transaction durable, but not yet visible. The name that it returns is stored in the checkpoint,
// and is passed to Commit.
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

// Commit makes a transaction visible. After a crash it may be called again for the same name, so a missing hidden
// file is no error.
func (f *files) Commit(name topology.Value) error {
	err := os.Rename(filepath.Join(f.dir, "."+name.String()), filepath.Join(f.dir, name.String()))
	return errors.Join(ignoreNotExist(err), f.syncDir())
}

// Abort deletes the hidden files of checkpoints that were never completed. It must leave alone those numbered above
// through, which a newer worker may be writing.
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

// ignoreNotExist drops the error for a file that is gone, as it is after an earlier commit or another task's abort.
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
