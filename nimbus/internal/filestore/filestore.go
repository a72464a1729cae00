// Package filestore is Nimbus's replicated file store, which holds directories of checkpoints, savepoints and dead
// letters. A [Store] lasts for one term of the leader.
//
// A file's content is a blob, which is copied to a standby before its write returns. One node in ZooKeeper lists a
// directory's files. That node is written once for each checkpoint, when the checkpoint's entry in the log is
// created. The write is fenced, so it also keeps a deposed leader from completing a checkpoint.
package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// maxFiles is the number of files in a directory that still fits its node.
const maxFiles = 9000

// Contents stores the blobs of the files.
type Contents interface {
	KeepFiles(...gale.Blob)
	AddFile(ctx context.Context, blob gale.Blob, content []byte) error
	RemoveFiles(context.Context, ...gale.Blob)
	ReadFile(context.Context, gale.Blob) ([]byte, error)
}

// Store is safe for concurrent use. Lock order: directory.mu, then Store.mu.
type Store struct {
	// ctx ends with the term.
	ctx      context.Context
	contents Contents
	persist  func(cluster.Directory) error

	mu          sync.Mutex
	directories map[string]*directory
}

type directory struct {
	mu sync.Mutex
	cluster.Directory
	// removed lists the blobs of removed files, which the directory's node may still name.
	removed []gale.Blob
	// dropped says that the Store has forgotten this value, so a writer must take a new one.
	dropped bool
}

// New returns the store of these directories. persist writes a directory's node, or deletes the node of an empty
// directory.
func New(ctx context.Context, stored []cluster.Directory, contents Contents, persist func(cluster.Directory) error) *Store {
	s := &Store{ctx: ctx, contents: contents, persist: persist, directories: map[string]*directory{}}
	for _, d := range stored {
		s.directories[d.Name] = &directory{Directory: d}
		contents.KeepFiles(slices.Collect(maps.Values(d.Files))...)
	}
	return s
}

// withDirectory calls do with a directory locked. A directory that does not exist is passed as an empty one.
func (s *Store) withDirectory(name string, do func(*directory) error) error {
	for {
		s.mu.Lock()
		d := s.directories[name]
		if d == nil {
			d = &directory{Directory: cluster.Directory{Name: name, Files: map[string]gale.Blob{}}}
			s.directories[name] = d
		}
		s.mu.Unlock()
		d.mu.Lock()
		if d.dropped {
			d.mu.Unlock()
			continue
		}
		err := do(d)
		d.dropped = len(d.Files)+len(d.removed) == 0
		if d.dropped {
			s.mu.Lock()
			delete(s.directories, name)
			s.mu.Unlock()
		}
		d.mu.Unlock()
		return err
	}
}

// Stat returns a directory without its files, if it exists.
func (s *Store) Stat(name string) (info cluster.Directory, exists bool) {
	_ = s.withDirectory(name, func(d *directory) error {
		info, exists = d.Directory, len(d.Files) > 0
		info.Files = nil
		return nil
	})
	return info, exists
}

// Names lists the directories.
func (s *Store) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.directories))
}

var (
	writeID  = regexp.MustCompile(`^[0-9A-Za-z]{16,32}$`)
	fileName = regexp.MustCompile(`^[0-9a-z][0-9a-z./-]{0,63}$`)
)

// Write answers [gale.WriteFile], for a topology of this owner.
func (s *Store) Write(args gale.WriteFileArgs, owner string) (written bool, err error) {
	name := args.File.Name
	if !writeID.MatchString(args.WriteID) || !fileName.MatchString(name) {
		return false, fmt.Errorf("%.100q cannot name a file, or %.100q a write", name, args.WriteID)
	}
	chunks, err := checkpoint.ChunksOf(name, args.Data)
	if err != nil {
		return false, err
	}
	blob := gale.Blob{Key: blobs.FileKeyPrefix + args.WriteID, Version: blobs.Version(args.Data)}
	if err := s.contents.AddFile(s.ctx, blob, args.Data); err != nil {
		return false, err
	}
	err = s.withDirectory(args.File.Directory, func(d *directory) error {
		old, exists := d.Files[name]
		written = old == blob
		if written {
			return nil // The call was repeated.
		}
		if err := d.checkWrite(chunks); err != nil || exists && args.Exclusive {
			s.contents.RemoveFiles(s.ctx, blob)
			return err
		}
		if exists {
			d.removed = append(d.removed, old)
		}
		d.Files[name] = blob
		d.Owner, d.TopologyID = owner, args.TopologyID
		d.WrittenSecs = time.Now().Unix()
		written = true
		if !args.Exclusive {
			return nil
		}
		err := s.flush(d)
		if errors.Is(err, store.ErrTooLarge) {
			delete(d.Files, name)
			s.contents.RemoveFiles(s.ctx, blob)
		}
		return err
	})
	return written, err
}

// checkWrite fails if the directory is full, or lacks one of the chunks that the new file refers to.
func (d *directory) checkWrite(chunks []string) error {
	if len(d.Files) >= maxFiles {
		return fmt.Errorf("the folder has %d files, which is all that Nimbus keeps in one; set %s", maxFiles, conf.CheckpointDir.Name)
	}
	for _, chunk := range chunks {
		if _, exists := d.Files[chunk]; !exists {
			return fmt.Errorf("its chunk %s was lost when another Nimbus took the lead", chunk)
		}
	}
	return nil
}

// flush stores the directory's node, and then drops the blobs that it no longer names. It must be called with d.mu
// held.
func (s *Store) flush(d *directory) error {
	if err := s.persist(d.Directory); err != nil {
		return err
	}
	s.contents.RemoveFiles(s.ctx, d.removed...)
	d.removed = nil
	return nil
}

// Read answers [gale.ReadFile].
func (s *Store) Read(ctx context.Context, args gale.FileArgs) (content gale.FileContent, err error) {
	find := func() (blob gale.Blob, exists bool) {
		_ = s.withDirectory(args.Directory, func(d *directory) error {
			blob, exists = d.Files[args.Name]
			return nil
		})
		return blob, exists
	}
	blob, exists := find()
	if !exists {
		return content, nil
	}
	content.Data, err = s.contents.ReadFile(ctx, blob)
	content.Found = err == nil
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	_, exists = find()
	if !exists {
		return content, nil
	}
	// Reporting the file as absent would roll the topology back to an older checkpoint, although a Nimbus with a copy
	// may return.
	return content, fmt.Errorf("no running Nimbus has the content of %s/%s; start one that has it, or kill the topology and submit it with --fresh", args.Directory, args.Name)
}

// below returns what follows dir in a file's name, if it lies there.
func below(name, dir string) (rest string, ok bool) {
	if dir == "" {
		return name, true
	}
	return strings.CutPrefix(name, dir+"/")
}

// List answers [gale.ListFiles].
func (s *Store) List(args gale.FileArgs) (names []string) {
	_ = s.withDirectory(args.Directory, func(d *directory) error {
		for name := range d.Files {
			if rest, ok := below(name, args.Name); ok {
				first, _, _ := strings.Cut(rest, "/")
				names = append(names, first)
			}
		}
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// Remove answers [gale.RemoveFile]. With an empty name it removes the whole directory.
func (s *Store) Remove(args gale.FileArgs) error {
	return s.withDirectory(args.Directory, func(d *directory) error {
		before := len(d.Files)
		maps.DeleteFunc(d.Files, func(name string, blob gale.Blob) bool {
			_, inside := below(name, args.Name)
			if inside || name == args.Name {
				d.removed = append(d.removed, blob)
			}
			return inside || name == args.Name
		})
		// It does no harm if an old checkpoint reappears after a failover, so its removal is stored with the next
		// checkpoint's write.
		if len(d.Files) == before || len(d.Files) > 0 && checkpoint.IsLogFile(args.Name) {
			return nil
		}
		return s.flush(d)
	})
}
