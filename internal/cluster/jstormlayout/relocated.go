package jstormlayout

import (
	"context"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
)

// relocated is a view of a store that moves Storm's nodes under [StormNodesRoot]. gale's own nodes stay where they
// are, and so do the nodes of blobs, which are alike in both layouts.
type relocated struct{ store.Store }

// relocate returns the real path of a node of Storm's layout.
func relocate(path string) string {
	if strings.HasPrefix(path, "/gale/") || strings.HasPrefix(path, "/blobstore") {
		return path
	}
	return strings.TrimSuffix(StormNodesRoot+path, "/")
}

func (r relocated) Get(ctx context.Context, path string) ([]byte, error) {
	return r.Store.Get(ctx, relocate(path))
}

func (r relocated) Children(ctx context.Context, path string) ([]string, error) {
	return r.Store.Children(ctx, relocate(path))
}

func (r relocated) Put(ctx context.Context, path string, data []byte) error {
	return r.Store.Put(ctx, relocate(path), data)
}

func (r relocated) Append(ctx context.Context, prefix string, data []byte) (string, error) {
	path, err := r.Store.Append(ctx, relocate(prefix), data)
	return strings.TrimPrefix(path, StormNodesRoot), err
}

func (r relocated) Delete(ctx context.Context, path string) error {
	return r.Store.Delete(ctx, relocate(path))
}

func (r relocated) Announce(ctx context.Context, path string, data []byte) error {
	return r.Store.Announce(ctx, relocate(path), data)
}

func (r relocated) Watch(ctx context.Context, path string) <-chan struct{} {
	return r.Store.Watch(ctx, relocate(path))
}

func (r relocated) Lead(ctx context.Context, path string, id []byte) (context.Context, error) {
	return r.Store.Lead(ctx, relocate(path), id)
}

func (r relocated) Leader(ctx context.Context, path string) ([]byte, error) {
	return r.Store.Leader(ctx, relocate(path))
}
