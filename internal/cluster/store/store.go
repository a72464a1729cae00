// Package store keeps the cluster's state in a tree of small nodes: in ZooKeeper, or in a file for a cluster that
// is one process. Start at [Store]. election.go describes leader election and fencing.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// MaxData is the size limit of a node. It leaves room for the path within ZooKeeper's 1 MiB.
const MaxData = 1<<20 - 8<<10

// Errors to test for with errors.Is.
var (
	ErrNotFound = errors.New("no such node")
	ErrTooLarge = errors.New("node is too large")
	ErrDeposed  = errors.New("this process no longer leads")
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
	// each child of that parent. It returns the path. A lost connection can
	// make it create the node twice.
	Append(ctx context.Context, prefix string, data []byte) (string, error)
	// Delete removes a node and all below it. A missing node is no error.
	Delete(ctx context.Context, path string) error

	// Announce is like Put, but the node is ephemeral: it disappears when this Store is closed or its session ends. It
	// is written again in each new session, until it is deleted through this Store. It replaces a node that an earlier
	// process has left.
	Announce(ctx context.Context, path string, data []byte) error
	// Watch signals after the node was created, changed or deleted, or gained or
	// lost a child. Signals coalesce and may be spurious, so call Watch and then
	// read. It lasts across sessions until ctx ends. The channel is never closed.
	Watch(ctx context.Context, path string) <-chan struct{}
	// Lead joins the election under path, as Curator's LeaderLatch does, and blocks until it has won. id is the data
	// of its node. The returned context ends with ctx, or as soon as another candidate could have won, and this
	// candidate then withdraws. A Put or Delete under that context is applied only while this candidate's node exists.
	Lead(ctx context.Context, path string, id []byte) (context.Context, error)
	// Leader returns the id of the election's winner, or ErrNotFound.
	Leader(ctx context.Context, path string) ([]byte, error)

	// Acquire takes a lock: it blocks until it has created an ephemeral node at path. The returned context ends with
	// ctx, or when the node may have been lost. The node is then removed.
	Acquire(ctx context.Context, path string, data []byte) (context.Context, error)
	// Close removes this Store's ephemeral nodes and ends its watches and terms.
	Close() error
}

// Open returns the embedded store if cfg names its file, and else connects to
// ZooKeeper. Stores that name one file in one process share their tree.
// ctx bounds the opening alone.
func Open(ctx context.Context, cfg conf.Config, log *slog.Logger) (Store, error) {
	if file := conf.EmbeddedStore.Get(cfg); file != "" {
		return openEmbedded(file)
	}
	return openZooKeeper(ctx, cfg, log)
}

// checkNode applies ZooKeeper's rules, so that both stores refuse the same.
func checkNode(p string, data []byte) error {
	forbidden := func(r rune) bool {
		return r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
	}
	switch {
	case !path.IsAbs(p) || path.Clean(p) != p || strings.ContainsFunc(p, forbidden) || len(p) > maxPath:
		return fmt.Errorf("%.200q is not a path that ZooKeeper accepts", p)
	case len(data) > MaxData:
		return fmt.Errorf("%s: %w: %d bytes, and the limit is %d", p, ErrTooLarge, len(data), MaxData)
	}
	return nil
}

const maxPath = 2 << 10

// within reports whether p is root or lies below it.
func within(p, root string) bool {
	return p == root || strings.HasPrefix(p, strings.TrimSuffix(root, "/")+"/")
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
