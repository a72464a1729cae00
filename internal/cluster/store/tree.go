package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// nodesBucket maps paths to data. Its name is the file's format version.
var nodesBucket = []byte("nodes-v1")

// tree is the embedded store's state. All of it is in memory, and the
// persistent nodes reach the file before they can be read.
type tree struct {
	file  string
	db    *bolt.DB
	users int // guarded by openTrees

	mu       sync.Mutex
	nodes    map[string]*node
	watchers map[chan struct{}]string
}

type node struct {
	data     []byte
	owner    *embedded // nil if the node is persistent
	children map[string]bool
}

// openTrees exists because bbolt locks its file, even against the same process.
var openTrees = struct {
	sync.Mutex
	byFile map[string]*tree
}{byFile: map[string]*tree{}}

func acquireTree(file string) (*tree, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	openTrees.Lock()
	defer openTrees.Unlock()
	t := openTrees.byFile[file]
	if t == nil {
		t, err = loadTree(file)
		if err != nil {
			return nil, fmt.Errorf("open the store %s: %w", file, err)
		}
		openTrees.byFile[file] = t
	}
	t.users++
	return t, nil
}

func (t *tree) release() error {
	openTrees.Lock()
	defer openTrees.Unlock()
	t.users--
	if t.users > 0 {
		return nil
	}
	delete(openTrees.byFile, t.file)
	return t.db.Close()
}

func loadTree(file string) (*tree, error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		return nil, err
	}
	db, err := bolt.Open(file, 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another process uses it; stop that one, or choose another folder")
	} else if err != nil {
		return nil, err
	}
	t := &tree{
		file:     file,
		db:       db,
		nodes:    map[string]*node{"/": {children: map[string]bool{}}},
		watchers: map[chan struct{}]string{},
	}
	err = db.Update(func(tx *bolt.Tx) error {
		if first, _ := tx.Cursor().First(); first != nil && !bytes.Equal(first, nodesBucket) {
			return fmt.Errorf("its format is %q; use the version of gale that wrote it", first)
		}
		b, err := tx.CreateBucketIfNotExists(nodesBucket)
		if err != nil {
			return err
		}
		return b.ForEach(func(p, data []byte) error {
			t.insert(string(p)).data = bytes.Clone(data)
			return nil
		})
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return t, nil
}

// The methods below are called with t.mu held.

func (t *tree) update(f func(*bolt.Bucket) error) error {
	return t.db.Update(func(tx *bolt.Tx) error { return f(tx.Bucket(nodesBucket)) })
}

// put writes a node. With an owner the node becomes ephemeral. Without one, an existing node stays what it is, and
// a new node is persistent.
func (t *tree) put(p string, data []byte, owner *embedded) error {
	var parents []string
	dir := path.Dir(p)
	for ; t.nodes[dir] == nil; dir = path.Dir(dir) {
		parents = append(parents, dir)
	}
	if t.nodes[dir].owner != nil {
		return fmt.Errorf("%s is ephemeral and cannot have children", dir)
	}
	old := t.nodes[p]
	if old != nil && owner == nil {
		owner = old.owner
	}
	if owner != nil && old != nil && len(old.children) > 0 {
		return fmt.Errorf("%s has children and cannot be ephemeral", p)
	}
	if owner == nil || len(parents) > 0 || old != nil && old.owner == nil {
		err := t.update(func(b *bolt.Bucket) error {
			for _, parent := range parents {
				if err := b.Put([]byte(parent), nil); err != nil {
					return err
				}
			}
			if owner != nil {
				return b.Delete([]byte(p))
			}
			return b.Put([]byte(p), data)
		})
		if err != nil {
			return err
		}
	}
	n := t.insert(p)
	n.data, n.owner = bytes.Clone(data), owner
	t.notify(p)
	return nil
}

func (t *tree) insert(p string) *node {
	if n := t.nodes[p]; n != nil {
		return n
	}
	t.insert(path.Dir(p)).children[path.Base(p)] = true
	t.nodes[p] = &node{children: map[string]bool{}}
	t.notify(path.Dir(p))
	t.notify(p)
	return t.nodes[p]
}

func (t *tree) append(prefix string, data []byte, owner *embedded) (string, error) {
	var sequence uint64
	err := t.update(func(b *bolt.Bucket) (err error) {
		sequence, err = b.NextSequence()
		return err
	})
	if err != nil {
		return "", err
	}
	p := fmt.Sprintf("%s%010d", prefix, sequence)
	return p, t.put(p, data, owner)
}

func (t *tree) delete(root string) error {
	paths := t.subtree(root)
	if len(paths) == 0 {
		return nil
	}
	err := t.update(func(b *bolt.Bucket) (err error) {
		for _, p := range paths {
			err = errors.Join(err, b.Delete([]byte(p)))
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, p := range paths {
		t.remove(p)
	}
	return nil
}

// subtree lists children before their parents. The root node is never listed.
func (t *tree) subtree(p string) (paths []string) {
	n := t.nodes[p]
	if n == nil {
		return nil
	}
	for name := range n.children {
		paths = append(paths, t.subtree(path.Join(p, name))...)
	}
	if p != "/" {
		paths = append(paths, p)
	}
	return paths
}

func (t *tree) remove(p string) {
	delete(t.nodes, p)
	delete(t.nodes[path.Dir(p)].children, path.Base(p))
	t.notify(p)
	t.notify(path.Dir(p))
}

func (t *tree) notify(p string) {
	for c, watched := range t.watchers {
		if watched == p {
			signal(c)
		}
	}
}
