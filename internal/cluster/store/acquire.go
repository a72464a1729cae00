package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/go-zookeeper/zk"
)

// A lockSession is what Acquire needs of a store.
type lockSession interface {
	Store
	// tryAcquire creates an ephemeral node unless one exists, and reports whether the node belongs to this session.
	tryAcquire(ctx context.Context, path string, data []byte) (bool, error)
	// releaseNode removes the node if it belongs to this session.
	releaseNode(ctx context.Context, path string) error
}

func acquire(ctx context.Context, s lockSession, life *lifetime, path string, data []byte) (context.Context, error) {
	held, leave := context.WithCancel(ctx)
	changed := s.Watch(held, path)
	// await returns once the node is ours or is not, as wanted.
	await := func(wanted bool) error {
		for {
			if ours, err := s.tryAcquire(held, path, data); ours == wanted || err != nil {
				return err
			}
			select {
			case <-changed:
			case <-held.Done():
				return held.Err()
			case <-life.ctx.Done():
				return ErrClosed
			}
		}
	}
	err := await(true)
	if !life.spawn(func() {
		if err == nil {
			_ = await(false) // Whatever the cause, the lock is lost.
		}
		leave()
		for errors.Is(s.releaseNode(life.ctx, path), errUnreachable) {
		}
	}) {
		leave()
		return nil, ErrClosed
	}
	return held, err
}

func (z *zooKeeper) Acquire(ctx context.Context, p string, data []byte) (context.Context, error) {
	return acquire(ctx, z, z.life, p, bytes.Clone(data))
}

func (z *zooKeeper) tryAcquire(ctx context.Context, p string, data []byte) (bool, error) {
	return at(ctx, z, p, data, func(full string) (bool, error) {
		if _, err := z.create(full, data, zk.FlagEphemeral); !errors.Is(err, zk.ErrNodeExists) {
			return err == nil, err
		}
		return z.owns(full)
	})
}

func (z *zooKeeper) owns(full string) (bool, error) {
	exists, stat, err := z.conn.Exists(full)
	return err == nil && exists && stat.EphemeralOwner == z.conn.SessionID(), err
}

func (z *zooKeeper) releaseNode(ctx context.Context, p string) error {
	return z.write(ctx, p, nil, func(full string) error {
		if ours, err := z.owns(full); !ours {
			return err
		}
		return z.conn.Delete(full, -1)
	})
}

func (e *embedded) Acquire(ctx context.Context, path string, data []byte) (context.Context, error) {
	return acquire(ctx, e, e.life, path, data)
}

func (e *embedded) tryAcquire(ctx context.Context, path string, data []byte) (ours bool, err error) {
	err = e.do(ctx, path, data, func() error {
		if n := e.tree.nodes[path]; n != nil {
			ours = n.owner == e
			return nil
		}
		ours = true
		return e.tree.put(path, data, e)
	})
	return ours && err == nil, err
}

func (e *embedded) releaseNode(ctx context.Context, path string) error {
	return e.do(ctx, path, nil, func() error {
		if n := e.tree.nodes[path]; n != nil && n.owner == e {
			e.tree.remove(path)
		}
		return nil
	})
}
