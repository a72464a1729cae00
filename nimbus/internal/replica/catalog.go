package replica

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
)

// Catalog is the leader's list of blobs, and of who holds them. It lasts one term.
//
// The package's comment describes the steps by which new content enters it.
//
// Lock order: the lock of the blobs on disk, then mu.
type Catalog struct {
	local *Local

	mu      sync.Mutex
	entries map[string]gale.BlobEntry
	// staged has one item for each staging under way.
	staged []gale.Blob
	// files has the version of each file in the file store, by its key.
	files map[string]int64
	// missing holds the current blobs whose content this Nimbus lacks.
	missing map[gale.Blob]bool
	peers   map[cluster.Address]*peer
	// revision rises with each change that the standbys must be told of.
	revision int64
	// changed is closed and replaced when the revision or a peer changes.
	changed chan struct{}
}

// NewCatalog returns the catalog of these entries. [Catalog.Run] must follow.
func NewCatalog(ctx context.Context, local *Local, entries []gale.BlobEntry) (*Catalog, error) {
	c := &Catalog{
		local: local, entries: map[string]gale.BlobEntry{}, files: map[string]int64{}, missing: map[gale.Blob]bool{},
		peers: map[cluster.Address]*peer{}, revision: 1, changed: make(chan struct{}),
	}
	for _, entry := range entries {
		c.entries[entry.Key] = entry
		if !local.Has(entry.Blob) {
			c.missing[entry.Blob] = true
		}
	}
	// Known from the start, so that the term's first submit waits for them too.
	others, err := local.otherNimbuses(ctx)
	for _, address := range others {
		c.peers[address] = new(peer)
	}
	return c, err
}

// notify wakes those who wait for a change. It must be called with mu held.
func (c *Catalog) notify() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Catalog) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.revision++
	c.notify()
}

// Lookup returns the entry of a key, if it exists.
func (c *Catalog) Lookup(key string) (gale.BlobEntry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, exists := c.entries[key]
	return entry, exists
}

// Keys returns all keys, sorted.
func (c *Catalog) Keys() []string {
	c.mu.Lock()
	keys := slices.Collect(maps.Keys(c.entries))
	c.mu.Unlock()
	slices.Sort(keys)
	return keys
}

// Len returns the number of blobs.
func (c *Catalog) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.entries)
}

// Lacks reports whether a blob exists, but not on this Nimbus.
func (c *Catalog) Lacks(blob gale.Blob) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.missing[blob]
}

// Copies returns the number of Nimbuses that hold all of these blobs.
func (c *Catalog) Copies(blobs ...gale.Blob) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.copies(blobs)
}

func (c *Catalog) copies(blobs []gale.Blob) (count int) {
	if !slices.ContainsFunc(blobs, func(b gale.Blob) bool { return c.missing[b] }) {
		count++
	}
	for _, p := range c.peers {
		if !slices.ContainsFunc(blobs, func(b gale.Blob) bool { return !p.holds[b] }) {
			count++
		}
	}
	return count
}

// Stage stores content that is not current yet, and offers it to the standbys. Call release once the content is
// committed or abandoned. If ctx has ended by then, the files stay: only the next leader can tell whether
// ZooKeeper names them.
func (c *Catalog) Stage(ctx context.Context, contents map[gale.Blob]io.Reader) (release func(), _ error) {
	c.mu.Lock()
	c.staged = slices.AppendSeq(c.staged, maps.Keys(contents))
	c.mu.Unlock()
	release = func() {
		c.unstage(maps.Keys(contents))
		for blob := range contents {
			c.trim(ctx, blob.Key)
		}
	}
	var writes errgroup.Group
	for blob, content := range contents {
		writes.Go(func() error {
			return c.local.Put(blob, func(w io.Writer) error {
				_, err := io.Copy(w, content)
				return err
			})
		})
	}
	if err := writes.Wait(); err != nil {
		release()
		return nil, err
	}
	c.edit(func() {
		for blob := range contents {
			delete(c.missing, blob)
		}
	})
	return release, nil
}

// unstage raises the revision only if a blob was abandoned, since each revision sends the standbys the whole list.
func (c *Catalog) unstage(blobs iter.Seq[gale.Blob]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	givenUp := false
	for blob := range blobs {
		i := slices.Index(c.staged, blob)
		c.staged = slices.Delete(c.staged, i, i+1)
		_, isFile := c.files[blob.Key]
		givenUp = givenUp || !isFile && c.entries[blob.Key].Blob != blob
	}
	if givenUp {
		c.revision++
		c.notify()
	}
}

// Commit makes entries current, once ZooKeeper names them. Calls of Commit, Publish and Remove must not overlap.
func (c *Catalog) Commit(ctx context.Context, entries ...gale.BlobEntry) error {
	c.edit(func() {
		for _, entry := range entries {
			c.entries[entry.Key] = entry
		}
	})
	var publishing errgroup.Group
	for _, entry := range entries {
		publishing.Go(func() error { return c.Publish(ctx, entry.Key) })
	}
	return publishing.Wait()
}

// Publish writes the nodes and files of a blob that only Storm's tools read.
func (c *Catalog) Publish(ctx context.Context, key string) error {
	entry, exists := c.Lookup(key)
	if !exists {
		return nil
	}
	if err := c.local.State.Blobs.PutSequence(ctx, entry); err != nil || c.Lacks(entry.Blob) {
		return err
	}
	return c.local.publish(ctx, entry)
}

// Remove drops a blob that ZooKeeper no longer names. The caller removes its nodes.
func (c *Catalog) Remove(ctx context.Context, key string) {
	c.edit(func() {
		delete(c.missing, c.entries[key].Blob)
		delete(c.entries, key)
	})
	c.local.published.Delete(key)
	c.trim(ctx, key)
}

// wanted returns the versions of a key that must stay on disk.
func (c *Catalog) wanted(key string) (versions []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, exists := c.entries[key]; exists {
		versions = append(versions, entry.Version)
	}
	if version, exists := c.files[key]; exists {
		versions = append(versions, version)
	}
	for _, blob := range c.staged {
		if blob.Key == key {
			versions = append(versions, blob.Version)
		}
	}
	return versions
}

func (c *Catalog) trim(ctx context.Context, key string) {
	if ctx.Err() != nil {
		return
	}
	if err := c.local.Trim(key, c.wanted); err != nil {
		c.local.Log.Warn("cannot remove a blob", "key", key, "error", err)
	}
}

// Sweep removes what earlier terms have left of blobs that do not exist. It must not overlap with Commit.
func (c *Catalog) Sweep(ctx context.Context) error {
	keys, err := c.local.Keys()
	for _, key := range keys {
		c.trim(ctx, key)
	}
	for key := range c.local.published.Range {
		if _, exists := c.Lookup(key.(string)); !exists {
			err = errors.Join(err, c.local.withdraw(ctx, key.(string)))
		}
	}
	return err
}
