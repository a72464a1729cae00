// Package nimbusfiles is the client of Nimbus's replicated file store, which holds checkpoints, savepoints and
// dead letters.
package nimbusfiles

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

// Opener returns the function that opens a directory of the file store, for a [checkpoint.Opener]. Only a
// topology's workers may write.
func Opener(nimbus thrift.Caller, topologyID string) func(name string) checkpoint.FileStore {
	return func(name string) checkpoint.FileStore { return directory{nimbus, topologyID, name} }
}

type directory struct {
	nimbus           thrift.Caller
	topologyID, name string
}

func (f directory) file(name string) gale.FileArgs {
	return gale.FileArgs{Directory: f.name, Name: name}
}

func (f directory) write(ctx context.Context, name string, data []byte, exclusive bool) error {
	if len(data) > gale.MaxFileBytes {
		return fmt.Errorf("Nimbus keeps no file of over %d MiB; spread the state over more keys, or set %s", gale.MaxFileBytes>>20, conf.CheckpointDir.Name) //nolint:staticcheck // Nimbus is a name.
	}
	written, err := gale.WriteFile.Call(ctx, f.nimbus, gale.WriteFileArgs{
		File: f.file(name), TopologyID: f.topologyID, WriteID: rand.Text(), Exclusive: exclusive, Data: data,
	})
	if err == nil && !written {
		return fs.ErrExist
	}
	return err
}

func (f directory) Put(ctx context.Context, name string, data []byte) error {
	return f.write(ctx, name, data, false)
}

func (f directory) Create(ctx context.Context, name string, data []byte) error {
	return f.write(ctx, name, data, true)
}

func (f directory) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	content, err := gale.ReadFile.Call(ctx, f.nimbus, f.file(name))
	if err == nil && !content.Found {
		return nil, fs.ErrNotExist
	}
	return content.Data[:min(len(content.Data), limit+1)], err
}

func (f directory) List(ctx context.Context, dir string) ([]string, error) {
	return gale.ListFiles.Call(ctx, f.nimbus, f.file(dir))
}

func (f directory) Remove(ctx context.Context, name string) error {
	if name == "" {
		return nil // Nimbus removes a directory with its last file.
	}
	_, err := gale.RemoveFile.Call(ctx, f.nimbus, f.file(name))
	return err
}
