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

// Leader election and fencing
//
// The election is Curator's LeaderLatch, so the Nimbuses of Storm and of gale can take part in the same one. Each
// candidate creates an ephemeral node with a sequence number, and the candidate with the lowest number leads.
//
// The invariant is that a Put or a Delete under a term's context is applied only while that term's node exists.
// The next candidate wins only once that node is gone, so the writes of two leaders never interleave, and a new
// leader reads all that its predecessor has written. (Append and Announce are not fenced. They carry error reports
// and announcements, which any process may make.)
//
//  1. The candidate creates its node under a unique name. If the reply is lost, it finds the node by that name, and
//     does not leave an orphan that would win and never lead.
//  2. It watches the list until its node is first. It then checks that the node belongs to its present session.
//     A node of a session that the client has given up is about to vanish, so it is deleted and made again.
//  3. It returns the context of the term, which carries the node's path. The term ends when the node is no longer
//     first, or as soon as the connection is lost.
//  4. Each Put and Delete under that context is a transaction that first checks that the node exists. If it does
//     not, the write fails with [ErrDeposed].
//  5. When the term ends, the candidate deletes its node, so that the next one need not wait for a session time-out.
//
// The simpler design, which only cancels the context, is not enough. A leader may be paused, by a stopped process or
// a slow host, between its check of the context and the sending of a write. The client library may also queue a
// request, and send it in a later session. Either write would arrive after the next leader has loaded the state.
// Only the server can refuse it. Step 3 is still needed, since the fence does not stop a former leader from
// answering supervisors out of its stale memory.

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

// lifetime tracks a store's goroutines, so that closing the store can end them and wait for them.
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

// await blocks until the candidate is first in line. It returns the connection on which it saw that, and the
// candidate's node.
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

// hold returns when the term is over. A lost connection ends the term, because a client learns only on
// reconnecting that its session has expired.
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

// withdraw deletes the candidate's nodes. It keeps trying through an outage: if the session survives, so do the
// nodes, and they would block every other candidate.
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

// candidates returns the names of the candidates' nodes, the winner's first.
func candidates(ctx context.Context, s Store, dir string) ([]string, error) {
	names, err := s.Children(ctx, dir)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, latchMark) })
	slices.SortFunc(names, func(a, b string) int {
		return strings.Compare(a[strings.LastIndex(a, latchMark):], b[strings.LastIndex(b, latchMark):])
	})
	return names, err
}

// leader returns the id of the first candidate whose node still exists.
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
