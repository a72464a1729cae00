// Package logfile opens and rotates log files, under Storm's file names. [Policy.RotateIfDue] rotates a process's own
// log without losing a line, [Policy.CopyTruncate] rotates that of another process, and [Indexer] records when each
// part was written.
package logfile

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/internal/conf"
)

// Policy says when a log is rotated. The files are NAME.1.gz and up, and the highest is the newest.
type Policy struct {
	MaxBytes int64 `json:"maxBytes"`
	Retained int   `json:"retained"`
}

// PolicyOf returns the policy for the logs of daemons and workers.
func PolicyOf(cfg conf.Config) Policy {
	return Policy{int64(conf.LogRotationSizeMB.Get(cfg)) << 20, conf.LogRetainedFiles.Get(cfg)}
}

// Open opens a log for appending, and makes its directory if needed.
func Open(path string) (*os.File, error) {
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return create(path, os.O_APPEND)
}

func create(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, fileMode)
	if err == nil {
		_ = LetGroupRead(path) // This fails on another owner's file, which can still be written.
	}
	return f, err
}

// OpenUntrusted opens a file for reading in a directory that a worker can write to. It refuses a link or a pipe in the
// file's place.
func OpenUntrusted(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is no plain file", path), f.Close())
	}
	return f, nil
}

// ReadUntrusted returns up to limit bytes of a file that [OpenUntrusted] accepts, or nil.
func ReadUntrusted(path string, limit int64) []byte {
	f, err := OpenUntrusted(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return data
}

// RotateIfDue rotates the log at path if it has reached its size. It also points f at path again if another program has
// moved the file.
//
// Writers keep using f, and need no lock. The log is first renamed, so that writes go on into the renamed file. Then
// dup2 puts a new file under f's descriptor, which is atomic and works for standard error too. Only then is the renamed
// file compressed and removed. Closing and reopening would fail the writes in between, and copying and truncating would
// lose them.
func (p Policy) RotateIfDue(f *os.File, path string) error {
	// A file that an interrupted call has renamed must be archived first, or the next rename would overwrite it.
	aside := path + ".rotating"
	if _, err := os.Stat(aside); errors.Is(err, fs.ErrNotExist) {
		if named, err := os.Lstat(path); err == nil && named.Mode().IsRegular() && named.Size() >= p.MaxBytes {
			if err := os.Rename(path, aside); err != nil {
				return err
			}
		}
	}
	if err := reopenIfMoved(f, path); err != nil {
		return err
	}
	// Go serializes the writes to f, so once this one returns, none is still going to the old file.
	_, _ = f.Write(nil)
	return p.archive(aside, path)
}

func reopenIfMoved(f *os.File, path string) error {
	open, err := f.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(path); err == nil && os.SameFile(open, named) {
		return nil
	}
	fresh, err := Open(path)
	if err != nil {
		return err
	}
	defer fresh.Close()
	// Dup2 clears close-on-exec, so no child may be started until the flag is set again.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd := int(f.Fd())
	err = unix.Dup2(int(fresh.Fd()), fd)
	if fd > unix.Stderr {
		unix.CloseOnExec(fd)
	}
	return err
}

func (p Policy) archive(aside, path string) error {
	in, err := os.Open(aside)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer in.Close()
	if err := p.writeRotated(path, func(packed *gzip.Writer) error { _, err := io.Copy(packed, in); return err }); err != nil {
		return err
	}
	return os.Remove(aside)
}

// CopyTruncate rotates the log of another process, which appends to it and never reopens it. Anything that the process
// writes between the end of the copy and the truncation is lost.
func (p Policy) CopyTruncate(path string) error {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() < p.MaxBytes {
		return nil
	}
	f, err := os.OpenFile(path, os.O_RDWR|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return p.writeRotated(path, func(packed *gzip.Writer) error {
		_, err := io.CopyN(packed, f, info.Size())
		// The flush reveals a full disk before the log is truncated.
		if err := errors.Join(err, packed.Flush()); err != nil {
			return err
		}
		// The limit ends the copy even if the writer is faster than the compression.
		if _, err := io.Copy(packed, io.LimitReader(f, max(info.Size(), 1<<20))); err != nil {
			return err
		}
		return f.Truncate(0)
	})
}

// writeRotated compresses what fill writes, and stores it as the newest rotated file.
func (p Policy) writeRotated(path string, fill func(*gzip.Writer) error) error {
	out, err := create(path+".rotating.gz", os.O_TRUNC)
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // The level is valid.
	if err := errors.Join(fill(packed), packed.Close(), out.Close()); err != nil {
		return errors.Join(err, os.Remove(out.Name()))
	}
	return os.Rename(out.Name(), p.shiftRotated(path))
}

// shiftRotated returns the name for the next rotated file. If all numbers are taken, it first drops the oldest file and
// renumbers the rest.
func (p Policy) shiftRotated(path string) string {
	name := func(i int) string { return fmt.Sprintf("%s.%d.gz", path, i) }
	newest := p.Retained
	for ; newest > 0; newest-- {
		if _, err := os.Stat(name(newest)); err == nil {
			break
		}
	}
	if newest < p.Retained {
		return name(newest + 1)
	}
	for i := 1; i < p.Retained; i++ {
		_ = os.Rename(name(i+1), name(i)) // A cleanup may have left gaps.
	}
	return name(p.Retained)
}
