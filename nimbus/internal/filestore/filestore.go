// Package filestore keeps the folders of checkpoints, savepoints and dead letters, for one term of the leader.
//
// A file's content is a blob, which is copied to a standby before its write returns. One node in ZooKeeper
// lists a folder's files. It is written once for each checkpoint, when the entry of the log is created,
// so that write is also what keeps a deposed leader from completing one.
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

// maxFiles in a folder still fit its node.
const maxFiles = 9000

// Contents stores the blobs of the files.
type Contents interface {
	KeepFiles(...gale.Blob)
	AddFile(ctx context.Context, blob gale.Blob, content []byte) error
	RemoveFiles(context.Context, ...gale.Blob)
	ReadFile(context.Context, gale.Blob) ([]byte, error)
}

// Store is safe for concurrent use. Lock order: folder.mu, then Store.mu.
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
	// removed are the blobs that the folder's node may still name.
	removed []gale.Blob
	// dropped says that the Store has forgotten this value, so a writer must take a new one.
	dropped bool
}

// New returns the store of these folders. persist writes a folder's node, or deletes that of an empty one.
func New(ctx context.Context, stored []cluster.Directory, contents Contents, persist func(cluster.Directory) error) *Store {
	s := &Store{ctx: ctx, contents: contents, persist: persist, directories: map[string]*directory{}}
	for _, f := range stored {
		s.directories[f.Name] = &directory{Directory: f}
		contents.KeepFiles(slices.Collect(maps.Values(f.Files))...)
	}
	return s
}

// withDirectory calls do with a folder locked. It is empty if there is none.
func (s *Store) withDirectory(name string, do func(*directory) error) error {
	for {
		s.mu.Lock()
		f := s.directories[name]
		if f == nil {
			f = &directory{Directory: cluster.Directory{Name: name, Files: map[string]gale.Blob{}}}
			s.directories[name] = f
		}
		s.mu.Unlock()
		f.mu.Lock()
		if f.dropped {
			f.mu.Unlock()
			continue
		}
		err := do(f)
		f.dropped = len(f.Files)+len(f.removed) == 0
		if f.dropped {
			s.mu.Lock()
			delete(s.directories, name)
			s.mu.Unlock()
		}
		f.mu.Unlock()
		return err
	}
}

// Stat returns a folder without its files, if there is one.
func (s *Store) Stat(name string) (info cluster.Directory, exists bool) {
	_ = s.withDirectory(name, func(f *directory) error {
		info, exists = f.Directory, len(f.Files) > 0
		info.Files = nil
		return nil
	})
	return info, exists
}

// Names lists the folders.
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
	err = s.withDirectory(args.File.Folder, func(f *directory) error {
		old, exists := f.Files[name]
		written = old == blob
		if written {
			return nil // The call was repeated.
		}
		if err := f.checkWrite(chunks); err != nil || exists && args.Exclusive {
			s.contents.RemoveFiles(s.ctx, blob)
			return err
		}
		if exists {
			f.removed = append(f.removed, old)
		}
		f.Files[name], f.Owner, f.TopologyID, f.WrittenSecs = blob, owner, args.TopologyID, time.Now().Unix()
		written = true
		if !args.Exclusive {
			return nil
		}
		err := s.flush(f)
		if errors.Is(err, store.ErrTooLarge) {
			delete(f.Files, name)
			s.contents.RemoveFiles(s.ctx, blob)
		}
		return err
	})
	return written, err
}

func (f *directory) checkWrite(chunks []string) error {
	if len(f.Files) >= maxFiles {
		return fmt.Errorf("the folder has %d files, which is all that Nimbus keeps in one; set %s", maxFiles, conf.CheckpointDir.Name)
	}
	for _, chunk := range chunks {
		if _, exists := f.Files[chunk]; !exists {
			return fmt.Errorf("its chunk %s was lost when another Nimbus took the lead", chunk)
		}
	}
	return nil
}

// flush needs f.mu.
func (s *Store) flush(f *directory) error {
	if err := s.persist(f.Directory); err != nil {
		return err
	}
	s.contents.RemoveFiles(s.ctx, f.removed...)
	f.removed = nil
	return nil
}

// Read answers [gale.ReadFile].
func (s *Store) Read(ctx context.Context, args gale.FileArgs) (content gale.FileContent, err error) {
	find := func() (blob gale.Blob, exists bool) {
		_ = s.withDirectory(args.Folder, func(f *directory) error {
			blob, exists = f.Files[args.Name]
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
	// To call it missing would take the topology back to an older checkpoint, though a copy may return.
	return content, fmt.Errorf("no running Nimbus has the content of %s/%s; start one that has it, or kill the topology and submit it with --fresh", args.Folder, args.Name)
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
	_ = s.withDirectory(args.Folder, func(f *directory) error {
		for name := range f.Files {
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

// Remove answers [gale.RemoveFile]. With no name it removes the whole folder.
func (s *Store) Remove(args gale.FileArgs) error {
	return s.withDirectory(args.Folder, func(f *directory) error {
		before := len(f.Files)
		maps.DeleteFunc(f.Files, func(name string, blob gale.Blob) bool {
			_, inside := below(name, args.Name)
			if inside || name == args.Name {
				f.removed = append(f.removed, blob)
			}
			return inside || name == args.Name
		})
		// An old checkpoint may come back without harm, so its removal waits for the next one's write.
		if len(f.Files) == before || len(f.Files) > 0 && checkpoint.IsLogFile(args.Name) {
			return nil
		}
		return s.flush(f)
	})
}
