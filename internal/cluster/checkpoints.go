package cluster

import (
	"context"
	"net/url"

	"github.com/gale/gale/internal/thrift/gale"
)

const (
	retainedRoot    = "/gale/retained"
	directoriesRoot = "/gale/folders"
)

// Retained says where a killed topology has left its checkpoints, so that the next topology of its name can resume.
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

// StorageKey identifies a topology's name in the data that outlasts the topology. If callers log in, each
// principal has a namespace of its own.
func StorageKey(name, principal string) string {
	if principal == "" {
		return name
	}
	return name + "." + url.PathEscape(principal)
}

// Directory lists the files of a directory in Nimbus's file store. Their contents are blobs.
type Directory struct {
	Name  string `thrift:"1,required"`
	Owner string `thrift:"2,required"`
	// TopologyID names the topology that wrote last.
	TopologyID  string               `thrift:"3,required"`
	WrittenSecs int64                `thrift:"4,required"`
	Files       map[string]gale.Blob `thrift:"5,required"`
}

// CheckpointStore stores the checkpoints that killed topologies retain, and the index of Nimbus's file store.
type CheckpointStore struct{ nodes nodes }

// PutRetained stores where a killed topology has left its checkpoints.
func (s *CheckpointStore) PutRetained(ctx context.Context, r Retained) error {
	return putVersioned(ctx, s.nodes, retainedRoot+"/"+r.Key, r)
}

// DeleteRetained makes the next topology of a name start empty.
func (s *CheckpointStore) DeleteRetained(ctx context.Context, key string) error {
	return s.nodes.Delete(ctx, retainedRoot+"/"+key)
}

// AllRetained returns the retained checkpoints of all killed topologies.
func (s *CheckpointStore) AllRetained(ctx context.Context) ([]Retained, error) {
	return getVersionedChildren[Retained](ctx, s.nodes, retainedRoot)
}

// PutDirectory stores a directory's list of files, or deletes the directory if it is empty.
func (s *CheckpointStore) PutDirectory(ctx context.Context, f Directory) error {
	path := directoriesRoot + "/" + url.PathEscape(f.Name)
	if len(f.Files) == 0 {
		return s.nodes.Delete(ctx, path)
	}
	return putVersioned(ctx, s.nodes, path, f)
}

// Directories returns all directories.
func (s *CheckpointStore) Directories(ctx context.Context) ([]Directory, error) {
	return getVersionedChildren[Directory](ctx, s.nodes, directoriesRoot)
}
