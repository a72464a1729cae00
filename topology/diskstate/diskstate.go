// Package diskstate keeps a bolt's keyed state, timers and windows on the worker's disk, for when they outgrow
// memory. It uses Pebble, as Flink uses RocksDB. Only a program that imports this package links Pebble.
//
// The disk is scratch space. State outlasts a worker only through checkpoints, which are the same with and without
// this package.
package diskstate

import (
	"errors"
	"fmt"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/topology"
)

const minMemory = 4 << 20

// Use moves the state of the bolt with this id to the disk. Each of its tasks
// holds about memory bytes in caches and buffers, and at least 4 MiB.
// Declare the bolt first; otherwise the run or submit of t returns an error.
func Use(t *topology.Topology, bolt string, memory int) {
	declared := (*blueprint.Blueprint)(t)
	c := declared.Component(bolt)
	if c == nil {
		declared.AddError(fmt.Errorf("diskstate.Use: there is no bolt %q; declare it before this call", bolt))
		return
	}
	c.OpenDisk = func(parent string) (state.Disk, error) { return open(parent, max(memory, minMemory)) }
}

type disk struct {
	db     *pebble.DB
	batch  *pebble.Batch
	dir    string
	memory int
}

func open(parent string, memory int) (state.Disk, error) {
	dir, err := os.MkdirTemp(parent, "state-")
	if err != nil {
		return nil, err
	}
	// Pebble takes its two write buffers out of the cache's share.
	options := &pebble.Options{
		DisableWAL: true, Logger: silentLogger{pebble.DefaultLogger}, FormatMajorVersion: pebble.FormatNewest,
		CacheSize: int64(memory) * 3 / 4, MemTableSize: uint64(min(memory/8, 256<<20)),
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &disk{db, db.NewBatch(), dir, memory}, nil
}

type silentLogger struct{ pebble.Logger }

func (silentLogger) Infof(string, ...any) {}

func (d *disk) Get(key []byte, use func([]byte) error) error {
	value, closer, err := d.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	defer closer.Close()
	return use(value)
}

// Set and Delete drop their errors, since a batch without an index accepts every write.

func (d *disk) Set(key, value []byte) { _ = d.batch.Set(key, value, nil) }
func (d *disk) Delete(key []byte)     { _ = d.batch.Delete(key, nil) }

func (d *disk) Apply() error {
	if d.batch.Empty() {
		return nil
	}
	full := d.batch
	d.batch = d.db.NewBatch()
	return errors.Join(full.Commit(pebble.NoSync), full.Close())
}

func (d *disk) CacheBytes() int { return d.memory / 4 }

func (d *disk) View() state.View { return view{d.db.NewSnapshot()} }

func (d *disk) Close() error {
	return errors.Join(d.batch.Close(), d.db.Close(), os.RemoveAll(d.dir))
}

type view struct{ *pebble.Snapshot }

func (v view) Scan(from, to []byte, each func(key, value []byte) bool) (err error) {
	keys, err := v.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, keys.Close()) }()
	for ok := keys.First(); ok; ok = keys.Next() {
		if value, err := keys.ValueAndErr(); err != nil || !each(keys.Key(), value) {
			return err
		}
	}
	return nil
}
