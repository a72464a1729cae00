// Package blobservice is the leader's side of the blob store. [Service] answers clients' calls on blobs. [Writer]
// takes new content through the steps that make it durable, for those calls and for a topology's own blobs.
// The package replica describes those steps.
package blobservice

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/replica"
)

const (
	maxBlobs = 100_000
	// KeysPerPage keeps a page of the longest keys within the 1 MiB that Storm's clients accept.
	KeysPerPage = 2000
)

// Service answers the calls on blobs. The caller has checked the client's rights.
type Service struct {
	Term    *term.Term
	Config  conf.Config
	Auth    auth.Authorizer
	Catalog *replica.Catalog
	Writer  *Writer
}

// Entry returns the entry of a key, or a [storm.KeyNotFoundException].
func (s *Service) Entry(key string) (gale.BlobEntry, error) {
	entry, exists := s.Catalog.Lookup(key)
	if !exists {
		return entry, &storm.KeyNotFoundException{Msg: fmt.Sprintf("there is no blob %.300q", key)}
	}
	return entry, nil
}

// Download starts a download of the present content of a blob.
func (s *Service) Download(downloads *blobs.Downloads, key string) (storm.BeginDownloadResult, error) {
	entry, err := s.Entry(key)
	if err != nil {
		return storm.BeginDownloadResult{}, err
	}
	download, err := downloads.Begin(entry.Blob, time.Now())
	// An update may have replaced that version in between.
	if next, _ := s.Entry(key); err != nil && next.Blob != entry.Blob {
		entry = next
		download, err = downloads.Begin(next.Blob, time.Now())
	}
	download.Version = cmp.Or(entry.StormVersion, entry.Version)
	return download, err
}

// Replication returns the number of Nimbuses that hold a blob.
func (s *Service) Replication(key string) (int32, error) {
	entry, err := s.Entry(key)
	return int32(s.Catalog.Copies(entry.Blob)), err
}

// List answers [storm.ListBlobs]. The session is the last key returned so far, so it needs no state and never expires.
func (s *Service) List(session string) storm.ListBlobsResult {
	keys := s.Catalog.Keys()
	start, found := slices.BinarySearch(keys, session)
	if found {
		start++
	}
	page := storm.ListBlobsResult{Keys: keys[start:min(start+KeysPerPage, len(keys))], Session: session}
	if len(page.Keys) > 0 {
		page.Session = page.Keys[len(page.Keys)-1]
	}
	return page
}

// CheckUpload fails if an upload to this target would be refused.
func (s *Service) CheckUpload(target blobs.Target) error {
	_, err := s.nextEntry(target)
	return err
}

// nextEntry returns the entry that target will have after an upload. Only its version is left to fill in.
func (s *Service) nextEntry(target blobs.Target) (entry gale.BlobEntry, err error) {
	if err := blobs.CheckKey(target.Key); err != nil {
		return entry, err
	}
	entry, err = s.Entry(target.Key)
	switch {
	case target.Create == nil:
	case err == nil:
		err = &storm.KeyAlreadyExistsException{Msg: fmt.Sprintf("the blob %q already exists: update it, or choose another key", target.Key)}
	case s.Catalog.Len() >= maxBlobs:
		err = fmt.Errorf("the cluster holds %d blobs, which is the limit: delete some", maxBlobs)
	default:
		entry.Meta, err = blobs.NormalizeMeta(target.Key, *target.Create, s.Auth.User(target.Caller), blobs.AllAccess)
	}
	entry.Key, entry.WrittenSecs, entry.StormVersion = target.Key, time.Now().Unix(), 0
	entry.Sequence++
	return entry, err
}

// Store makes an upload the content of a user's blob, and tells the topologies that use it.
func (s *Service) Store(target blobs.Target, upload blobs.Upload) error {
	content, err := os.Open(upload.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	blob := gale.Blob{Key: target.Key, Version: upload.Version}
	release, err := s.Writer.Replicate(map[gale.Blob]io.Reader{blob: content}, s.Config, noLimit)
	if err != nil {
		return err
	}
	defer release()
	return s.Term.Write(func() error {
		// Two submits may bring the same artifact at once.
		if present, _ := s.Entry(blob.Key); present.Blob != blob {
			entry, err := s.nextEntry(target)
			entry.Blob = blob
			if err == nil {
				err = s.Writer.put(entry)
			}
			if err != nil {
				return err
			}
		}
		s.Term.Log.Info("blob stored", "key", blob.Key, "version", blob.Version)
		s.Writer.RefreshUsersOf(blob.Key)
		return nil
	})
}

// SetMeta replaces the settings of a user's blob.
func (s *Service) SetMeta(caller auth.Caller, key string, meta storm.SettableBlobMeta) error {
	meta, err := blobs.NormalizeMeta(key, meta, s.Auth.User(caller), storm.MayAdminister)
	if err != nil {
		return err
	}
	return s.EditMeta(key, func(old *storm.SettableBlobMeta) { *old = meta })
}

// EditMeta changes the settings of a user's blob. It does not validate the ACL.
func (s *Service) EditMeta(key string, edit func(*storm.SettableBlobMeta)) error {
	return s.Term.Write(func() error {
		entry, err := s.Entry(key)
		if err := cmp.Or(err, blobs.CheckKey(key)); err != nil {
			return err
		}
		edit(&entry.Meta)
		return s.Writer.put(entry)
	})
}

// Delete removes a blob that no topology uses.
func (s *Service) Delete(key string) error {
	return s.Term.Write(func() error {
		if _, err := s.Entry(key); err != nil {
			return err
		}
		if users := s.Writer.usersOf(key); len(users) > 0 {
			// Not an IllegalStateException: a client of Storm 1.x would skip that, and report success.
			return fmt.Errorf("the blob %q is in use by the topology %q: kill that first", key, users[0].Base.Name)
		}
		return s.Writer.drop(key)
	})
}
