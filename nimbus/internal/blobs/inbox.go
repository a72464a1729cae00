package blobs

import (
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/fileperm"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	uploadPrefix = "stormjar-"
	maxUploads   = 1024
	// roomInJars is the size of the inbox, in jars of the largest size.
	roomInJars = 8
)

// Inbox holds uploaded jars, and blobs that are still arriving. A location from a client is only looked up among
// the uploads, and never opened as given.
type Inbox struct {
	dir                             string
	maxSize                         int64
	idleLife, blobIdleLife, jarLife time.Duration

	mu      sync.Mutex
	uploads map[string]*upload
	size    int64
}

// Target is the blob that an upload is for.
type Target struct {
	Key string
	// Create holds the settings of a new blob, and is nil for an update.
	Create *storm.SettableBlobMeta
	Caller auth.Caller
}

type upload struct {
	// target is nil for a jar.
	target  *Target
	size    int64
	hash    hash.Hash32
	touched time.Time
	stage   stage
	// libraries maps the names of a jar's libraries to their locations.
	libraries map[string]string
}

type stage int

const (
	arriving stage = iota
	finished
	// A submitted jar is kept while there is room, since streamparse can submit it again.
	submitted
)

// NewInbox returns the inbox in dir, with the limits of cfg.
func NewInbox(dir string, cfg conf.Config) (*Inbox, error) {
	return &Inbox{
		dir:          dir,
		maxSize:      int64(conf.NimbusMaxUploadMB.Get(cfg)) << 20,
		idleLife:     conf.NimbusFileCopyExpirationSecs.Duration(cfg),
		blobIdleLife: conf.NimbusBlobstoreExpirationSecs.Duration(cfg),
		jarLife:      conf.NimbusInboxJarExpirationSecs.Duration(cfg),
		uploads:      map[string]*upload{},
	}, fileperm.MkdirPrivate(dir)
}

// Begin starts the upload of a blob, or else of a jar, and returns its location.
func (in *Inbox) Begin(target *Target, now time.Time) (string, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.begin(target, now)
}

func (in *Inbox) begin(target *Target, now time.Time) (string, error) {
	if err := in.makeRoom(1, 0); err != nil {
		return "", err
	}
	location := filepath.Join(in.dir, uploadPrefix+uuid.NewString()+".jar")
	// Someone may have cleaned the disk since the start.
	if err := errors.Join(fileperm.MkdirPrivate(in.dir), os.WriteFile(location, nil, 0o600)); err != nil {
		return "", err
	}
	in.uploads[location] = &upload{target: target, hash: stormwire.NewBlobHash(), touched: now}
	return location, nil
}

// Append adds a chunk. An upload that fails is dropped, so none has a gap.
func (in *Inbox) Append(location string, chunk []byte, now time.Time) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	u, err := in.arriving(location, now)
	if err != nil {
		return err
	}
	return in.append(location, u, chunk)
}

func (in *Inbox) append(location string, u *upload, chunk []byte) (err error) {
	size := int64(len(chunk))
	if u.size+size > in.maxSize {
		err = fmt.Errorf("the upload is larger than %d MiB; raise %s on Nimbus", in.maxSize>>20, conf.NimbusMaxUploadMB.Name)
	} else if err = in.makeRoom(0, size); err == nil {
		err = appendFile(location, chunk)
	}
	if err != nil {
		in.drop(location)
		return err
	}
	u.hash.Write(chunk)
	u.size += size
	in.size += size
	return nil
}

func appendFile(path string, chunk []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(chunk)
	return errors.Join(err, file.Close())
}

// Finish ends an upload.
func (in *Inbox) Finish(location string, now time.Time) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	u, err := in.arriving(location, now)
	if err == nil {
		u.stage = finished
	}
	return err
}

// Upload is the content of a finished upload.
type Upload struct {
	Path    string
	Version int64
}

// Take returns a finished jar, for a submit.
func (in *Inbox) Take(location string, now time.Time) (Upload, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.take(location, now)
}

func (in *Inbox) take(location string, now time.Time) (Upload, error) {
	u, err := in.find(location, now)
	if err != nil {
		return Upload{}, err
	}
	if u.stage == arriving {
		return Upload{}, fmt.Errorf("the upload to %q is not finished: call finishFileUpload first", location)
	}
	u.stage = submitted
	return Upload{location, int64(u.hash.Sum32())}, nil
}

// Deliver ends the upload of a blob, and drops it once store has returned.
func (in *Inbox) Deliver(location string, now time.Time, store func(Target, Upload) error) error {
	in.mu.Lock()
	u, err := in.arriving(location, now)
	if err == nil && u.target == nil {
		err = fmt.Errorf("the upload to %q is a jar: end it with finishFileUpload", location)
	}
	if err != nil {
		in.mu.Unlock()
		return err
	}
	u.stage = finished
	target, content := *u.target, Upload{location, int64(u.hash.Sum32())}
	in.mu.Unlock()

	err = store(target, content)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.drop(location)
	return err
}

// Cancel drops an upload that is under way.
func (in *Inbox) Cancel(location string, now time.Time) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	_, err := in.arriving(location, now)
	if err == nil {
		in.drop(location)
	}
	return err
}

func (in *Inbox) find(location string, now time.Time) (*upload, error) {
	u := in.uploads[location]
	if u == nil {
		return nil, fmt.Errorf("this Nimbus never issued the upload location %.300q, or it has expired: upload again", location)
	}
	u.touched = now
	return u, nil
}

func (in *Inbox) arriving(location string, now time.Time) (*upload, error) {
	u, err := in.find(location, now)
	if err == nil && u.stage != arriving {
		err = fmt.Errorf("the upload to %q is already finished", location)
	}
	return u, err
}

func (in *Inbox) makeRoom(uploads int, size int64) error {
	for len(in.uploads)+uploads > maxUploads || in.size+size > roomInJars*in.maxSize {
		var oldest string
		for location, u := range in.uploads {
			if u.stage == submitted && (oldest == "" || u.touched.Before(in.uploads[oldest].touched)) {
				oldest = location
			}
		}
		if oldest == "" {
			return fmt.Errorf("the inbox is full, with %d uploads of %d MiB that nobody has submitted: try again once they have expired",
				len(in.uploads), in.size>>20)
		}
		in.drop(oldest)
	}
	return nil
}

// drop leaves a file that it cannot remove to [Inbox.Expire].
func (in *Inbox) drop(location string) {
	if u := in.uploads[location]; u != nil {
		in.size -= u.size
	}
	delete(in.uploads, location)
	_ = os.Remove(location)
}

// Expire drops idle uploads and old jars, including those that an earlier process has left.
func (in *Inbox) Expire(now time.Time) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for location, u := range in.uploads {
		life := in.jarLife
		if u.stage == arriving {
			life = in.idleLife
			if u.target != nil {
				life = in.blobIdleLife
			}
		}
		if now.Sub(u.touched) > life {
			in.drop(location)
		}
	}
	entries, err := os.ReadDir(in.dir)
	for _, entry := range entries {
		path := filepath.Join(in.dir, entry.Name())
		if in.uploads[path] != nil || !strings.HasPrefix(entry.Name(), uploadPrefix) {
			continue
		}
		if info, statErr := entry.Info(); statErr == nil && now.Sub(info.ModTime()) > in.jarLife {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
