package cluster

import (
	"context"
	"net/url"

	"github.com/gale/gale/internal/thrift/gale"
)

const (
	retainedRoot = "/gale/retained"
	foldersRoot  = "/gale/folders"
)

// Retained is where a killed topology has left its checkpoints, for the next of its name.
type Retained struct {
	// Key is from [StorageKey].
	Key        string       `thrift:"1,required"`
	TopologyID string       `thrift:"2,required"`
	KilledSecs int64        `thrift:"3,required"`
	Storage    gale.Storage `thrift:"4,required"`
	// Dir is its gale.checkpoint.dir, and Node its [Record.CheckpointNode].
	Dir  string `thrift:"5,optional"`
	Node string `thrift:"6,optional"`
	// Expired says that Nimbus has removed the checkpoints.
	Expired bool `thrift:"7,optional"`
}

// StorageKey stands for a topology's name in what outlasts it. Where callers log in, each has names of their own.
func StorageKey(name, principal string) string {
	if principal == "" {
		return name
	}
	return name + "." + url.PathEscape(principal)
}

// PutRetained stores what a killed topology leaves.
func (s *State) PutRetained(ctx context.Context, r Retained) error {
	return putOwn(ctx, s, retainedRoot+"/"+r.Key, r)
}

// DeleteRetained makes the next topology of a name start empty.
func (s *State) DeleteRetained(ctx context.Context, key string) error {
	return s.store.Delete(ctx, retainedRoot+"/"+key)
}

// AllRetained returns what all killed topologies have left.
func (s *State) AllRetained(ctx context.Context) ([]Retained, error) {
	return readOwnChildren[Retained](ctx, s, retainedRoot)
}

// Folder lists the files of a folder that Nimbus keeps. Their contents are blobs.
type Folder struct {
	Name  string `thrift:"1,required"`
	Owner string `thrift:"2,required"`
	// TopologyID is that of the last writer.
	TopologyID  string               `thrift:"3,required"`
	WrittenSecs int64                `thrift:"4,required"`
	Files       map[string]gale.Blob `thrift:"5,required"`
}

// PutFolder stores a folder, or deletes it if it is empty.
func (s *State) PutFolder(ctx context.Context, f Folder) error {
	path := foldersRoot + "/" + url.PathEscape(f.Name)
	if len(f.Files) == 0 {
		return s.store.Delete(ctx, path)
	}
	return putOwn(ctx, s, path, f)
}

// Folders returns all folders.
func (s *State) Folders(ctx context.Context) ([]Folder, error) {
	return readOwnChildren[Folder](ctx, s, foldersRoot)
}

func readOwnChildren[T any](ctx context.Context, s *State, parent string) ([]T, error) {
	names, err := s.store.Children(ctx, parent)
	if err != nil {
		return nil, err
	}
	return readAll(names, func(name string) (T, error) { return getOwn[T](ctx, s, parent+"/"+name) })
}
