package store

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
)

// embedded is one client of a tree.
type embedded struct {
	tree   *tree
	life   *lifetime
	closed bool // guarded by tree.mu
}

func openEmbedded(file string) (Store, error) {
	t, err := acquireTree(file)
	if err != nil {
		return nil, err
	}
	return &embedded{tree: t, life: newLifetime()}, nil
}

// do runs f under the tree's lock, if the call is valid.
func (e *embedded) do(ctx context.Context, path string, data []byte, f func() error) error {
	if err := checkNode(path, data); err != nil {
		return err
	}
	e.tree.mu.Lock()
	defer e.tree.mu.Unlock()
	if e.closed {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return f()
}

func (e *embedded) Get(ctx context.Context, path string) (data []byte, err error) {
	err = e.do(ctx, path, nil, func() error {
		n := e.tree.nodes[path]
		if n == nil {
			return fmt.Errorf("%s: %w", path, ErrNotFound)
		}
		data = bytes.Clone(n.data)
		return nil
	})
	return data, err
}

func (e *embedded) Children(ctx context.Context, path string) (names []string, err error) {
	err = e.do(ctx, path, nil, func() error {
		if n := e.tree.nodes[path]; n != nil {
			names = slices.Sorted(maps.Keys(n.children))
		}
		return nil
	})
	return names, err
}

func (e *embedded) Put(ctx context.Context, path string, data []byte) error {
	return e.write(ctx, path, data, func() error { return e.tree.put(path, data, nil) })
}

// write is like do, and also fences: under the context of a term, it fails once the winner's node is gone.
func (e *embedded) write(ctx context.Context, path string, data []byte, f func() error) error {
	return e.do(ctx, path, data, func() error {
		if node, fenced := ctx.Value(fenceKey{e}).(string); fenced && e.tree.nodes[node] == nil {
			return ErrDeposed
		}
		return f()
	})
}

func (e *embedded) Announce(ctx context.Context, path string, data []byte) error {
	return e.do(ctx, path, data, func() error { return e.tree.put(path, data, e) })
}

func (e *embedded) Append(ctx context.Context, prefix string, data []byte) (string, error) {
	return e.append(ctx, prefix, data, nil)
}

func (e *embedded) appendEphemeral(ctx context.Context, prefix string, data []byte) error {
	_, err := e.append(ctx, prefix, data, e)
	return err
}

func (e *embedded) append(ctx context.Context, prefix string, data []byte, owner *embedded) (path string, err error) {
	err = e.do(ctx, prefix+"0", data, func() (err error) {
		path, err = e.tree.append(prefix, data, owner)
		return err
	})
	return path, err
}

func (e *embedded) Delete(ctx context.Context, path string) error {
	return e.write(ctx, path, nil, func() error { return e.tree.delete(path) })
}

func (e *embedded) Watch(ctx context.Context, path string) <-chan struct{} {
	c := make(chan struct{}, 1)
	e.tree.mu.Lock()
	defer e.tree.mu.Unlock()
	if e.life.spawn(func() { e.unwatchAfter(ctx, c) }) {
		e.tree.watchers[c] = path
	}
	return c
}

func (e *embedded) unwatchAfter(ctx context.Context, c chan struct{}) {
	select {
	case <-ctx.Done():
	case <-e.life.ctx.Done():
	}
	e.tree.mu.Lock()
	defer e.tree.mu.Unlock()
	delete(e.tree.watchers, c)
}

func (e *embedded) Lead(ctx context.Context, path string, id []byte) (context.Context, error) {
	return lead(ctx, e, e.life, path, id)
}

func (e *embedded) Leader(ctx context.Context, path string) ([]byte, error) {
	return leader(ctx, e, path)
}

func (*embedded) dropStale(context.Context, string) (bool, error) { return false, nil }

func (e *embedded) connection() context.Context { return e.life.ctx }

func (e *embedded) Close() error {
	e.life.end()
	e.tree.mu.Lock()
	again := e.closed
	e.closed = true
	for path, n := range e.tree.nodes {
		if n.owner == e {
			e.tree.remove(path)
		}
	}
	e.tree.mu.Unlock()
	if again {
		return nil
	}
	return e.tree.release()
}
