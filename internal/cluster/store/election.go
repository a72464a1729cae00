package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// latchMark comes before the sequence number in the name of a candidate's node.
const latchMark = "-latch-"

// session is what an election needs of a store.
type session interface {
	Store
	// appendEphemeral is like Append, but the node ends with the session.
	appendEphemeral(ctx context.Context, prefix string, data []byte) error
	// dropStale deletes an enrolled node if an earlier session has made it, and reports whether the node is gone.
	dropStale(ctx context.Context, path string) (bool, error)
	// connection returns a context that ends when the present connection does.
	connection() context.Context
}

// lifetime counts a store's goroutines, and ends them.
type lifetime struct {
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	wg     sync.WaitGroup
}

func newLifetime() *lifetime {
	l := &lifetime{}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// spawn runs f, and reports false instead if the lifetime is over.
func (l *lifetime) spawn(f func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.wg.Go(f)
	return true
}

func (l *lifetime) end() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.wg.Wait()
}

// candidate is one attempt to win an election.
type candidate struct {
	session session
	life    *lifetime
	dir     string
	// name is unique, so the node is found even if the reply to its creation was lost.
	name string
}

func lead(ctx context.Context, s session, life *lifetime, dir string, id []byte) (context.Context, error) {
	if err := checkNode(dir, id); err != nil {
		return nil, err
	}
	c := candidate{session: s, life: life, dir: dir, name: "_c_" + uuid.NewString() + latchMark}
	term, resign := context.WithCancel(ctx)
	changed := s.Watch(term, dir)
	connection, node, err := c.await(term, changed, id)
	if err != nil {
		resign()
		life.spawn(c.withdraw)
		return nil, err
	}
	if !life.spawn(func() {
		c.hold(term, connection, changed)
		resign()
		c.withdraw()
	}) {
		resign()
		return nil, ErrClosed
	}
	return context.WithValue(term, fenceKey{c.session}, path.Join(dir, node)), nil
}

// A fenceKey finds, in the context of a term, the path of the node that won it.
type fenceKey struct{ session }

// await returns the connection on which the candidate was seen to be first, and its node.
func (c candidate) await(ctx context.Context, changed <-chan struct{}, id []byte) (context.Context, string, error) {
	for {
		connection := c.session.connection()
		names, err := candidates(ctx, c.session, c.dir)
		place := slices.IndexFunc(names, c.owns)
		if err == nil && place < 0 {
			err = c.session.appendEphemeral(ctx, path.Join(c.dir, c.name), id)
		}
		// The node of a session that the client has given up would vanish in the middle of the term.
		var stale bool
		if err == nil && place == 0 {
			stale, err = c.session.dropStale(ctx, path.Join(c.dir, names[0]))
		}
		switch {
		case errors.Is(err, errUnreachable):
			continue
		case err != nil:
			return nil, "", err
		case place == 0 && !stale && connection.Err() == nil:
			return connection, names[0], nil
		case place <= 0:
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, "", ctx.Err()
		case <-c.life.ctx.Done():
			return nil, "", ErrClosed
		}
	}
}

// hold returns when the term is over. A lost connection ends it, because a
// client learns only on reconnecting that its session has expired.
func (c candidate) hold(term, connection context.Context, changed <-chan struct{}) {
	ctx, cancel := context.WithCancel(term)
	defer cancel()
	defer context.AfterFunc(connection, cancel)()
	for {
		select {
		case <-changed:
			if names, err := candidates(ctx, c.session, c.dir); err != nil || slices.IndexFunc(names, c.owns) != 0 {
				return
			}
		case <-ctx.Done():
			return
		case <-c.life.ctx.Done():
			return
		}
	}
}

// withdraw outlasts an outage: if the session survives it, so does the node.
func (c candidate) withdraw() {
	for {
		names, err := c.session.Children(c.life.ctx, c.dir)
		for _, name := range names {
			if c.owns(name) {
				err = errors.Join(err, c.session.Delete(c.life.ctx, path.Join(c.dir, name)))
			}
		}
		if !errors.Is(err, errUnreachable) {
			return
		}
	}
}

func (c candidate) owns(name string) bool { return strings.HasPrefix(name, c.name) }

func candidates(ctx context.Context, s Store, dir string) ([]string, error) {
	names, err := s.Children(ctx, dir)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, latchMark) })
	slices.SortFunc(names, func(a, b string) int {
		return strings.Compare(a[strings.LastIndex(a, latchMark):], b[strings.LastIndex(b, latchMark):])
	})
	return names, err
}

func leader(ctx context.Context, s Store, dir string) ([]byte, error) {
	names, err := candidates(ctx, s, dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if id, err := s.Get(ctx, path.Join(dir, name)); !errors.Is(err, ErrNotFound) {
			return id, err
		}
	}
	return nil, fmt.Errorf("%s has no candidate: %w", dir, ErrNotFound)
}
