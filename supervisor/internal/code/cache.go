// Package code downloads and unpacks the topologies that a host runs, like Storm's AsyncLocalizer. [Cache] keeps
// one copy of each version of a topology, and files.go adds the blobs of topology.blobstore.map.
package code

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/gale"
)

// Storm's names for the files of a topology.
const (
	jarFile      = "stormjar.jar"
	codeFile     = "stormcode.ser"
	confFile     = "stormconf.ser"
	resourcesDir = "resources"
)

// Source downloads blobs, and verifies their content.
type Source interface {
	Download(context.Context, gale.Blob, io.Writer) error
}

// Topology is what a worker is started from.
type Topology struct {
	Model *model.Topology
	Conf  conf.Config
	// Manifest is nil if the topology has shell components only.
	Manifest    *jar.Manifest
	ResourceDir string
	// Dir holds ResourceDir, and is deleted with it.
	Dir string
}

// Spouts returns the ids of the topology's spouts.
func (t *Topology) Spouts() (ids []string) {
	for _, c := range t.Model.Components {
		if c.Role == model.Spout {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// Cache is a directory with a subdirectory for each version of a topology. A subdirectory stays while it is held
// by a launch or a worker ([Cache.Hold]), or is assigned to this host ([Cache.Keep]).
type Cache struct {
	dir    string
	source Source

	mu   sync.Mutex
	held map[string]*entry
	kept map[string]bool
}

type entry struct {
	holders int
	// fetchLock admits one Fetch at a time. It is a channel so that the wait can be cancelled.
	fetchLock chan struct{}
}

// NewCache returns the cache in dir, which it alone may use.
func NewCache(dir string, source Source) *Cache {
	return &Cache{dir: dir, source: source, held: map[string]*entry{}}
}

func dirName(w gale.TopologyWork) string {
	return fmt.Sprintf("%08x%08x%08x-%.200s", w.Jar.Version, w.Code.Version, w.Conf.Version, w.ID)
}

// Hold protects a topology's files from Prune until release is called.
func (c *Cache) Hold(w gale.TopologyWork) (release func()) {
	_, release = c.hold(dirName(w))
	return release
}

func (c *Cache) hold(name string) (*entry, func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.held[name]
	if e == nil {
		e = &entry{fetchLock: make(chan struct{}, 1)}
		c.held[name] = e
	}
	e.holders++
	return e, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.holders--
		if e.holders == 0 {
			delete(c.held, name)
		}
	}
}

// Keep protects these topologies from Prune, in place of those of its last call, and then prunes.
func (c *Cache) Keep(assigned []gale.TopologyWork) error {
	c.mu.Lock()
	c.kept = map[string]bool{}
	for _, w := range assigned {
		c.kept[dirName(w)] = true
	}
	c.mu.Unlock()
	return c.Prune()
}

// Prune deletes what is neither held nor kept.
func (c *Cache) Prune() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if c.held[e.Name()] == nil && !c.kept[e.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.dir, e.Name())))
		}
	}
	return err
}

// Fetch returns a topology, with its files, and downloads what it lacks. Hold it to keep its files.
// Calls of prepare for one topology never overlap.
func (c *Cache) Fetch(ctx context.Context, w gale.TopologyWork, prepare func(*Topology) error) (*Topology, error) {
	e, release := c.hold(dirName(w))
	defer release()
	select {
	case e.fetchLock <- struct{}{}:
		defer func() { <-e.fetchLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	dir := filepath.Join(c.dir, dirName(w))
	t, err := load(dir)
	if err != nil {
		if err := c.download(ctx, w, dir); err != nil {
			return nil, errors.Join(err, os.RemoveAll(dir))
		}
		t, err = load(dir)
		if err != nil {
			return nil, err
		}
	}
	for _, f := range w.Files {
		if err := c.localize(ctx, t, f); err != nil {
			return nil, fmt.Errorf("blob %s as %q: %w", f.Blob.Key, f.LocalName, err)
		}
	}
	return t, prepare(t)
}

// download fetches and unpacks a topology. The resources directory appears last, by a rename, and so marks the
// download as complete.
func (c *Cache) download(ctx context.Context, w gale.TopologyWork, dir string) error {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	for name, blob := range map[string]gale.Blob{jarFile: w.Jar, codeFile: w.Code, confFile: w.Conf} {
		if err := c.save(ctx, blob, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	staging := filepath.Join(dir, "unpacking")
	if err := jar.Unpack(filepath.Join(dir, jarFile), staging); err != nil {
		return err
	}
	return os.Rename(staging, filepath.Join(dir, resourcesDir))
}

func load(dir string) (_ *Topology, err error) {
	t := &Topology{Dir: dir, ResourceDir: filepath.Join(dir, resourcesDir)}
	if _, err := os.Stat(t.ResourceDir); err != nil {
		return nil, err
	}
	t.Model, err = decodeFile(filepath.Join(dir, codeFile), stormwire.DecodeCode)
	if err != nil {
		return nil, err
	}
	t.Conf, err = decodeFile(filepath.Join(dir, confFile), stormwire.DecodeConf)
	if err != nil {
		return nil, err
	}
	t.Manifest, err = jar.Inspect(filepath.Join(dir, jarFile))
	if err != nil {
		return nil, err
	}
	if !t.Model.IsGo() {
		t.Manifest = nil
	} else if t.Manifest != nil {
		t.Manifest.Restore(t.Model)
	}
	return t, nil
}

func decodeFile[T any](file string, decode func([]byte) (T, error)) (v T, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return v, err
	}
	v, err = decode(data)
	if err != nil {
		return v, fmt.Errorf("%s: %w", file, err)
	}
	return v, nil
}
