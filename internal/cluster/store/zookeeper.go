package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/gale/gale/internal/auth/keystore"
	"github.com/gale/gale/internal/conf"
)

const (
	// pollInterval paces the polling that backs up the watches, since the library can lose a watch silently.
	pollInterval = 10 * time.Second
	// maxPolled bounds the announced nodes that one poll checks.
	maxPolled = 100
	// maxRaces bounds the repeats of a write that another client's write has undone.
	maxRaces = 16
)

type zooKeeper struct {
	conn *zkConn
	root string
	life *lifetime
	rights
	probe aclProbe

	// mu is held while an announced node is written, so that none returns after its deletion.
	mu        sync.Mutex
	announced map[string][]byte
}

// Check fails as [Open] would for an error in cfg. It opens nothing.
func Check(cfg conf.Config) error {
	if conf.EmbeddedStore.Get(cfg) != "" {
		return nil
	}
	_, _, err := readSettings(cfg)
	return err
}

func readSettings(cfg conf.Config) (root string, r rights, err error) {
	root = path.Join("/", conf.ZooKeeperRoot.Get(cfg))
	if err := checkNode(root, nil); err != nil {
		return "", r, fmt.Errorf("%s: %w", conf.ZooKeeperRoot.Name, err)
	}
	r, err = rightsOf(cfg)
	if err == nil && conf.ZooKeeperTLS.Get(cfg) {
		_, err = keystore.Of(cfg, tlsPrefix).Client("", false)
	}
	return root, r, err
}

const tlsPrefix = "storm.zookeeper.ssl"

func openZooKeeper(ctx context.Context, cfg conf.Config, log *slog.Logger) (Store, error) {
	root, rights, err := readSettings(cfg)
	if err != nil {
		return nil, err
	}
	conn, err := dialZooKeeper(cfg, rights.sasl, log)
	if err != nil {
		return nil, err
	}
	z := &zooKeeper{conn: conn, root: root, rights: rights, life: newLifetime(), announced: map[string][]byte{}}
	if err := z.logIn(ctx); err != nil {
		return nil, errors.Join(err, z.Close())
	}
	z.life.spawn(z.keepAnnounced)
	if z.sasl != nil {
		z.life.spawn(func() {
			z.sasl.keepRenewed(z.life.ctx, func(err error) { log.Warn("cannot renew the Kerberos ticket for ZooKeeper", "err", err) })
		})
	}
	return z, nil
}

// at calls f with the full path of a valid node.
func at[T any](ctx context.Context, z *zooKeeper, p string, data []byte, f func(full string) (T, error)) (v T, err error) {
	if err := checkNode(p, data); err != nil {
		return v, err
	}
	full := path.Join(z.root, p)
	v, err = call(ctx, z.conn, func() (T, error) { return f(full) })
	if errors.Is(err, zk.ErrNoNode) {
		err = ErrNotFound
	} else if errors.Is(err, zk.ErrNoAuth) {
		err = fmt.Errorf("%w: the node's ACL does not admit this process; %s", err, z.denial())
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", full, err)
	}
	return v, err
}

// write is like [at], for changes. It repeats f if another client's write has come between its steps.
func (z *zooKeeper) write(ctx context.Context, p string, data []byte, f func(full string) error) error {
	_, err := at(ctx, z, p, data, func(full string) (_ struct{}, err error) {
		for range maxRaces {
			err = f(full)
			if !errors.Is(err, zk.ErrNoNode) && !errors.Is(err, zk.ErrNodeExists) && !errors.Is(err, zk.ErrNotEmpty) {
				break
			}
		}
		return struct{}{}, err
	})
	return err
}

func (z *zooKeeper) Get(ctx context.Context, p string) ([]byte, error) {
	return at(ctx, z, p, nil, func(full string) ([]byte, error) {
		data, _, err := z.conn.Get(full)
		return data, err
	})
}

func (z *zooKeeper) Children(ctx context.Context, p string) ([]string, error) {
	return at(ctx, z, p, nil, z.children)
}

func (z *zooKeeper) children(full string) ([]string, error) {
	names, _, err := z.conn.Children(full)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

func (z *zooKeeper) Put(ctx context.Context, p string, data []byte) error {
	data = bytes.Clone(data) // an abandoned call may still read it
	return z.write(ctx, p, data, func(full string) error {
		err := z.apply(ctx, &zk.SetDataRequest{Path: full, Data: data, Version: -1})
		if errors.Is(err, zk.ErrNoNode) {
			err = z.createTree(ctx, full, data)
		}
		return err
	})
}

func (z *zooKeeper) createTree(ctx context.Context, full string, data []byte) error {
	acl, err := z.aclOf(full)
	if err != nil {
		return err
	}
	create := &zk.CreateRequest{Path: full, Data: data, Acl: acl}
	err = z.apply(ctx, create)
	if !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	if err := z.createTree(ctx, path.Dir(full), []byte{}); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return z.apply(ctx, create)
}

// apply makes one change. In a term, the change shares a transaction with a check that the winner's node exists.
// That is the fence: a request can wait in a queue, and be sent in a later session.
func (z *zooKeeper) apply(ctx context.Context, change any) error {
	node, fenced := ctx.Value(fenceKey{z}).(string)
	if !fenced {
		_, err := z.conn.Multi(change)
		return err
	}
	results, err := z.conn.Multi(&zk.CheckVersionRequest{Path: path.Join(z.root, node), Version: -1}, change)
	if len(results) > 0 && errors.Is(results[0].Error, zk.ErrNoNode) {
		return ErrDeposed
	}
	return err
}

func (z *zooKeeper) create(full string, data []byte, flags int32) (string, error) {
	acl, err := z.aclOf(full)
	if err != nil {
		return "", err
	}
	created, err := z.conn.Create(full, data, flags, acl)
	if !errors.Is(err, zk.ErrNoNode) {
		return created, err
	}
	if _, err := z.create(path.Dir(full), []byte{}, zk.FlagPersistent); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return "", err
	}
	return z.conn.Create(full, data, flags, acl)
}

func (z *zooKeeper) Append(ctx context.Context, prefix string, data []byte) (string, error) {
	return z.append(ctx, prefix, data, zk.FlagSequence)
}

func (z *zooKeeper) appendEphemeral(ctx context.Context, prefix string, data []byte) error {
	_, err := z.append(ctx, prefix, data, zk.FlagEphemeralSequential)
	return err
}

func (z *zooKeeper) dropStale(ctx context.Context, p string) (bool, error) {
	ours, err := at(ctx, z, p, nil, z.owns)
	if ours || err != nil {
		return false, err
	}
	return true, z.Delete(ctx, p)
}

func (z *zooKeeper) append(ctx context.Context, prefix string, data []byte, flags int32) (string, error) {
	data = bytes.Clone(data)
	// The digit keeps a prefix's last slash while the path is checked and joined.
	return at(ctx, z, prefix+"0", data, func(full string) (string, error) {
		created, err := z.create(strings.TrimSuffix(full, "0"), data, flags)
		return path.Join("/", strings.TrimPrefix(created, z.root)), err
	})
}

func (z *zooKeeper) Delete(ctx context.Context, p string) error {
	z.mu.Lock()
	maps.DeleteFunc(z.announced, func(announced string, _ []byte) bool { return within(announced, p) })
	z.mu.Unlock()
	return z.write(ctx, p, nil, func(full string) error { return z.deleteTree(ctx, full) })
}

func (z *zooKeeper) deleteTree(ctx context.Context, full string) error {
	remove := &zk.DeleteRequest{Path: full, Version: -1}
	err := z.apply(ctx, remove)
	if errors.Is(err, zk.ErrNotEmpty) {
		var names []string
		names, err = z.children(full)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := z.deleteTree(ctx, path.Join(full, name)); err != nil {
				return err
			}
		}
		err = z.apply(ctx, remove)
	}
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

func (z *zooKeeper) Announce(ctx context.Context, p string, data []byte) error {
	if err := checkNode(p, data); err != nil {
		return err
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	z.announced[p] = bytes.Clone(data)
	return z.claim(ctx, p, true)
}

// claim makes this session the owner of an announced node. z.mu is held.
func (z *zooKeeper) claim(ctx context.Context, p string, overwrite bool) error {
	data := z.announced[p]
	return z.write(ctx, p, data, func(full string) error {
		exists, stat, err := z.conn.Exists(full)
		switch {
		case err != nil:
			return err
		case exists && stat.EphemeralOwner == z.conn.SessionID():
			if overwrite {
				_, err = z.conn.Set(full, data, -1)
			}
			return err
		case exists:
			// One transaction, so that no watcher sees the node missing.
			_, err = z.conn.Multi(&zk.DeleteRequest{Path: full, Version: -1},
				&zk.CreateRequest{Path: full, Data: data, Acl: z.daemons, Flags: zk.FlagEphemeral})
			return err
		}
		_, err = z.create(full, data, zk.FlagEphemeral)
		return err
	})
}

func (z *zooKeeper) keepAnnounced() {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		var reconnected bool
		select {
		case <-z.conn.connected:
			reconnected = true
		case <-poll.C:
		case <-z.life.ctx.Done():
			return
		}
		z.mu.Lock()
		paths := slices.Collect(maps.Keys(z.announced))
		z.mu.Unlock()
		if !reconnected && len(paths) > maxPolled {
			rand.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
			paths = paths[:maxPolled]
		}
		for _, p := range paths {
			z.restore(p, reconnected)
		}
	}
}

// restore writes one announced node again if it is missing. It holds the lock for that node only, since a Nimbus
// announces thousands.
func (z *zooKeeper) restore(p string, overwrite bool) {
	z.mu.Lock()
	defer z.mu.Unlock()
	if _, wanted := z.announced[p]; !wanted {
		return
	}
	connection := z.conn.connection()
	if err := z.claim(connection, p, overwrite); err != nil && connection.Err() == nil {
		z.conn.log.Warn("cannot restore an ephemeral node", "err", err)
	}
}

func (z *zooKeeper) Watch(ctx context.Context, p string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	z.life.spawn(func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(z.life.ctx, cancel)()
		z.watch(ctx, p, changed)
	})
	return changed
}

// watch signals only after it has set its watches, so no change can fall between a signal and a watch. It sets
// again only the watches that have fired, because the library cannot remove one.
func (z *zooKeeper) watch(ctx context.Context, p string, changed chan<- struct{}) {
	var node, children <-chan zk.Event
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for ctx.Err() == nil {
		var nodeErr, childrenErr error
		if node == nil {
			node, nodeErr = at(ctx, z, p, nil, func(full string) (<-chan zk.Event, error) {
				_, _, c, err := z.conn.ExistsW(full)
				return c, err
			})
		}
		if children == nil {
			children, childrenErr = at(ctx, z, p, nil, func(full string) (<-chan zk.Event, error) {
				_, _, c, err := z.conn.ChildrenW(full)
				return c, err
			})
		}
		if errors.Is(errors.Join(nodeErr, childrenErr), errUnreachable) {
			continue
		}
		signal(changed)
		select {
		case <-node:
			node = nil
		case <-children:
			children = nil
		case <-poll.C:
		case <-ctx.Done():
		}
	}
}

func (z *zooKeeper) Lead(ctx context.Context, p string, id []byte) (context.Context, error) {
	return lead(ctx, z, z.life, p, id)
}

func (z *zooKeeper) Leader(ctx context.Context, p string) ([]byte, error) { return leader(ctx, z, p) }

func (z *zooKeeper) connection() context.Context { return z.conn.connection() }

func (z *zooKeeper) Close() error {
	// Terms end before the session does, so that two never overlap.
	z.conn.cancelConnection()
	z.life.end()
	z.conn.close()
	return nil
}
