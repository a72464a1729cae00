// Package store keeps the cluster's state in a tree of small nodes: in
// ZooKeeper, or in a file for a cluster that is one process.
package store

import (
	"context"
	"errors"
)

// MaxData is the size limit of a node. It leaves room for the path within ZooKeeper's 1 MiB.
const MaxData = 1<<20 - 8<<10

// Errors to test for with errors.Is.
var (
	ErrNotFound = errors.New("no such node")
	ErrTooLarge = errors.New("node is too large")
	ErrClosed   = errors.New("store is closed")
)

// Store is one client's view of the tree. It is safe for concurrent use.
//
// Paths start with a slash and are relative to the cluster's root. Writes create
// missing parents. A call waits out a lost connection for a bounded time; if it
// fails all the same, a write may or may not have been applied.
type Store interface {
	// Get returns a node's data, or ErrNotFound.
	Get(ctx context.Context, path string) ([]byte, error)
	// Children returns the sorted names of a node's children. A missing node has none.
	Children(ctx context.Context, path string) ([]string, error)
	// Put creates a node or replaces its data.
	Put(ctx context.Context, path string, data []byte) error
	// Append creates a node whose path is prefix and ten digits, which rise with
	// each child of that parent. It returns the path.
	Append(ctx context.Context, prefix string, data []byte) (string, error)
	// Delete removes a node and all below it. A missing node is no error.
	Delete(ctx context.Context, path string) error

	// Announce is like Put, but the node is ephemeral: it goes when this Store is
	// closed or cut off, and comes back with each new session until it is deleted
	// through this Store. It replaces a node that an earlier process left.
	Announce(ctx context.Context, path string, data []byte) error
	// Watch signals after the node was created, changed or deleted, or gained or
	// lost a child. Signals coalesce and may be spurious, so call Watch and then
	// read. It lasts across sessions until ctx ends. The channel is never closed.
	Watch(ctx context.Context, path string) <-chan struct{}
	// Lead joins the election under path, as Curator's LeaderLatch does, with id
	// as its node's data, and blocks until it has won. The returned context ends
	// as soon as another could have won, or with ctx. That gives the place up.
	Lead(ctx context.Context, path string, id []byte) (context.Context, error)
	// Leader returns the id of the election's winner, or ErrNotFound.
	Leader(ctx context.Context, path string) ([]byte, error)

	// Close removes this Store's ephemeral nodes and ends its watches and terms.
	Close() error
}
