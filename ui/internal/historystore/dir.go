// Package historystore keeps the UI's charts, alerts and events for a week.
//
// Each point and each entry is checked by itself when it is read. So a write that was cut short, or
// a damaged block, loses only what it holds, where one database file would lose all. No fault of the
// disk stops the UI: it goes on from memory, and [Folder.Notices] says what is not kept.
package historystore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/gale/gale/internal/conf"
)

const (
	// Retention is how long history is kept.
	Retention = 7 * 24 * time.Hour
	// maxFileBytes bounds each file of [Folder.Save], and the entries of the journal.
	maxFileBytes = 8 << 20
	// reservedBytes has room for all files but the series, also while they are being replaced.
	reservedBytes = 8 * maxFileBytes
)

// Folder is the place of one UI's files. It is safe for concurrent use, if each file has one writer.
type Folder struct {
	// dir is empty if the folder cannot be used.
	dir  string
	lock *flock.Flock
	log  *slog.Logger

	mu sync.Mutex
	// failures has the error of the last write, by file.
	failures map[string]error
	damaged  bool
}

// Open claims a folder. If that fails, the result keeps nothing.
func Open(dir string, log *slog.Logger) *Folder {
	f := &Folder{lock: flock.New(filepath.Join(dir, "lock")), log: log, failures: map[string]error{}}
	err := f.claim(dir)
	if err != nil {
		f.note("", fmt.Errorf("%w; mend that or change %s, and restart gale ui", err, conf.StormLocalDir.Name))
	} else {
		f.dir = dir
	}
	return f
}

func (f *Folder) claim(dir string) error {
	// The folder above it may be a supervisor's, through which the workers' accounts pass.
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, seriesFolder), 0o700); err != nil {
		return err
	}
	locked, err := f.lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another gale ui uses %s", dir)
	}
	return err
}

// Close frees the folder for the next UI.
func (f *Folder) Close() {
	_ = f.lock.Close() // The end of the process frees it too.
}

// note records the outcome of a write, and logs it if it is the first to fail.
func (f *Folder) note(file string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		delete(f.failures, file)
		return
	}
	if f.failures[file] == nil {
		f.log.Warn("history is not kept", "error", err)
	}
	f.failures[file] = err
}

func (f *Folder) noteDamage(file string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.damaged {
		f.log.Warn("some history is lost, since a file is damaged", "file", filepath.Join(f.dir, file))
	}
	f.damaged = true
}

// Kept reports whether the last write of each file has succeeded.
func (f *Folder) Kept() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.failures) == 0
}

// Notices returns sentences for the pages, and none if all is well.
func (f *Folder) Notices() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	notices := []string{}
	if files := slices.Sorted(maps.Keys(f.failures)); len(files) > 0 {
		notices = append(notices, fmt.Sprintf("History is not kept: %v.", f.failures[files[0]]))
	}
	if f.damaged {
		notices = append(notices, "Some history is lost, since a file was damaged. The log of gale ui names it.")
	}
	return notices
}

// Save replaces a file with the JSON of v, and reports whether there is no need to try again.
func (f *Folder) Save(file string, v any) (done bool) {
	if f.dir == "" {
		return true
	}
	data, err := json.Marshal(v)
	if err == nil && len(data) > maxFileBytes {
		err = fmt.Errorf("%s would have %d bytes, and the limit is %d", file, len(data), maxFileBytes)
	}
	if err != nil {
		f.note(file, err)
		return true
	}
	err = f.replace(file, data)
	f.note(file, err)
	return err == nil
}

func (f *Folder) replace(file string, data []byte) error {
	path := filepath.Join(f.dir, file)
	next, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = next.Write(data)
	if err == nil {
		err = next.Sync()
	}
	err = cmp.Or(err, next.Close())
	if err != nil {
		_ = os.Remove(next.Name()) // The next attempt overwrites it.
		return err
	}
	return os.Rename(next.Name(), path)
}

// Load returns what [Folder.Save] has written, or else the zero value.
func Load[T any](f *Folder, file string) (none T) {
	var v T
	data, found := f.read(file, maxFileBytes)
	if found && json.Unmarshal(data, &v) != nil {
		f.noteDamage(file)
		return none
	}
	return v
}

func (f *Folder) read(file string, limit int64) (data []byte, found bool) {
	if f.dir == "" {
		return nil, false
	}
	opened, err := os.Open(filepath.Join(f.dir, file))
	if err == nil {
		defer opened.Close()
		data, err = io.ReadAll(io.LimitReader(opened, limit))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.noteDamage(file)
	}
	return data, err == nil
}
