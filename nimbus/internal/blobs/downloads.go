package blobs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	// chunkSize stays well within the 1 MiB that Storm's clients accept.
	chunkSize    = 256 << 10
	maxDownloads = 8192
)

// Downloads hands out blobs in chunks. Each download keeps its file open, so a
// blob that is replaced or deleted meanwhile still arrives whole.
type Downloads struct {
	store    *Store
	idleLife time.Duration

	mu       sync.Mutex
	sessions map[string]*download
}

type download struct {
	file    *os.File
	size    int64
	touched time.Time
}

// NewDownloads serves the blobs of store, and drops a download that idles for idleLife.
func NewDownloads(store *Store, idleLife time.Duration) *Downloads {
	return &Downloads{store: store, idleLife: idleLife, sessions: map[string]*download{}}
}

// Begin starts the download of one version.
func (d *Downloads) Begin(blob gale.Blob, now time.Time) (result storm.BeginDownloadResult, err error) {
	file, err := d.store.Open(blob)
	if errors.Is(err, fs.ErrNotExist) {
		return result, &storm.KeyNotFoundException{Msg: fmt.Sprintf("this Nimbus has no copy of the blob %.300q", blob.Key)}
	}
	if err != nil {
		return result, err
	}
	info, err := file.Stat()

	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.sessions) == maxDownloads {
		err = fmt.Errorf("%d downloads are under way: try again later", maxDownloads)
	}
	if err != nil {
		_ = file.Close()
		return result, err
	}
	session := uuid.NewString()
	d.sessions[session] = &download{file, info.Size(), now}
	return storm.BeginDownloadResult{Version: blob.Version, Session: session, DataSize: new(info.Size())}, nil
}

// Chunk returns the next part of a download. An empty one ends it.
func (d *Downloads) Chunk(session string, now time.Time) ([]byte, error) {
	d.mu.Lock()
	current := d.sessions[session]
	if current != nil {
		current.touched = now
	}
	d.mu.Unlock()
	if current == nil {
		return nil, fmt.Errorf("this Nimbus never issued the download session %.100q, or it has expired", session)
	}

	chunk := make([]byte, min(chunkSize, current.size+1))
	n, err := current.file.Read(chunk)
	if err != nil {
		_ = current.file.Close()
		d.mu.Lock()
		delete(d.sessions, session)
		d.mu.Unlock()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return chunk[:n], err
}

// Expire ends the downloads that have idled too long.
func (d *Downloads) Expire(now time.Time) {
	d.end(func(current *download) bool { return now.Sub(current.touched) > d.idleLife })
}

// Close ends all downloads.
func (d *Downloads) Close() {
	d.end(func(*download) bool { return true })
}

func (d *Downloads) end(chosen func(*download) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for session, current := range d.sessions {
		if chosen(current) {
			_ = current.file.Close()
			delete(d.sessions, session)
		}
	}
}
