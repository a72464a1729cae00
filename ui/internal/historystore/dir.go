// Package historystore keeps the UI's charts, alerts and events on disk for a week. A [Dir] owns the files. [Charts]
// stores time series of metrics in fixed-size ring files, and [Journal] stores alerts and events as lines of JSON.
//
// Each point and each entry is validated by itself when it is read. So a write that was cut short, or a damaged
// block, loses only what it holds, whereas a single database file could lose everything. No disk error stops the UI:
// it goes on from memory, and [Dir.Notices] says what is not being stored.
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
	// maxFileBytes bounds each file that [Dir.Save] writes, and the total size of the journal's entries.
	maxFileBytes = 8 << 20
	// reservedBytes is the disk space for all files other than the series, including their copies while they are
	// replaced.
	reservedBytes = 8 * maxFileBytes
)

// Dir is the directory of one UI's files. It is safe for concurrent use, as long as each file has only one writer.
type Dir struct {
	// path is empty if the directory cannot be used.
	path string
	lock *flock.Flock
	log  *slog.Logger

	mu sync.Mutex
	// failures has the error of the last write, by file.
	failures map[string]error
	damaged  bool
}

// Open creates and locks a directory. If that fails, the result stores nothing, and its notices say why.
func Open(dir string, log *slog.Logger) *Dir {
	d := &Dir{lock: flock.New(filepath.Join(dir, "lock")), log: log, failures: map[string]error{}}
	err := d.lockDir(dir)
	if err != nil {
		d.recordWrite("", fmt.Errorf("%w; mend that or change %s, and restart gale ui", err, conf.StormLocalDir.Name))
	} else {
		d.path = dir
	}
	return d
}

func (d *Dir) lockDir(dir string) error {
	// The parent may be a supervisor's directory too, which the workers' user accounts must be able to enter.
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, seriesDir), 0o700); err != nil {
		return err
	}
	locked, err := d.lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another gale ui uses %s", dir)
	}
	return err
}

// Close unlocks the directory for the next UI.
func (d *Dir) Close() {
	_ = d.lock.Close() // The end of the process frees it too.
}

// recordWrite records the outcome of writing a file. It logs an error only if the write before succeeded.
func (d *Dir) recordWrite(file string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		delete(d.failures, file)
		return
	}
	if d.failures[file] == nil {
		d.log.Warn("history is not kept", "error", err)
	}
	d.failures[file] = err
}

func (d *Dir) recordDamage(file string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.damaged {
		d.log.Warn("some history is lost, since a file is damaged", "file", filepath.Join(d.path, file))
	}
	d.damaged = true
}

// Healthy reports whether the last write of each file has succeeded.
func (d *Dir) Healthy() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.failures) == 0
}

// Notices returns the warnings that the pages show about lost history. It is empty if all is well.
func (d *Dir) Notices() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	notices := []string{}
	if files := slices.Sorted(maps.Keys(d.failures)); len(files) > 0 {
		notices = append(notices, fmt.Sprintf("History is not kept: %v.", d.failures[files[0]]))
	}
	if d.damaged {
		notices = append(notices, "Some history is lost, since a file was damaged. The log of gale ui names it.")
	}
	return notices
}

// Save replaces a file atomically with the JSON of v. It returns false if the write has failed and a retry could
// succeed.
func (d *Dir) Save(file string, v any) (done bool) {
	if d.path == "" {
		return true
	}
	data, err := json.Marshal(v)
	if err == nil && len(data) > maxFileBytes {
		err = fmt.Errorf("%s would have %d bytes, and the limit is %d", file, len(data), maxFileBytes)
	}
	if err != nil {
		d.recordWrite(file, err)
		return true
	}
	err = d.replace(file, data)
	d.recordWrite(file, err)
	return err == nil
}

func (d *Dir) replace(file string, data []byte) error {
	path := filepath.Join(d.path, file)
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

// Load returns what [Dir.Save] has written to a file, or the zero value if the file is missing or damaged.
func Load[T any](d *Dir, file string) (none T) {
	var v T
	data, found := d.read(file, maxFileBytes)
	if found && json.Unmarshal(data, &v) != nil {
		d.recordDamage(file)
		return none
	}
	return v
}

func (d *Dir) read(file string, limit int64) (data []byte, found bool) {
	if d.path == "" {
		return nil, false
	}
	opened, err := os.Open(filepath.Join(d.path, file))
	if err == nil {
		defer opened.Close()
		data, err = io.ReadAll(io.LimitReader(opened, limit))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.recordDamage(file)
	}
	return data, err == nil
}
