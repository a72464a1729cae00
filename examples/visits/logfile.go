package main

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// headBytes is the length of a file's head, the first bytes by which it is recognized.
const headBytes = 4 << 10

// logFile is an open log. It is identified by its head, because log rotation changes a file's name, and rotation by
// copying changes its inode too.
type logFile struct {
	*os.File
	size int64
	head []byte
	// key decides which task reads the file. It is a checksum of only the first line, which stays the same while the
	// head still grows.
	key uint32
}

// openDir opens the files that are not empty, the largest first.
func openDir(dir string) (files []*logFile, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		f, err := openFile(filepath.Join(dir, entry.Name()))
		if f != nil {
			files = append(files, f)
		} else if ignoreNotExist(err) != nil {
			closeAll(files...)
			return nil, err
		}
	}
	slices.SortStableFunc(files, func(a, b *logFile) int { return cmp.Compare(b.size, a.size) })
	return files, nil
}

// openFile returns nil if the path has nothing to read.
func openFile(path string) (*logFile, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	f := &logFile{size: info.Size()}
	f.File, err = os.Open(path)
	if err != nil {
		return nil, err
	}
	f.head, err = f.readHead()
	if err != nil || len(f.head) == 0 {
		closeAll(f)
		return nil, err
	}
	line, _, _ := bytes.Cut(f.head, []byte("\n"))
	f.key = crc32.ChecksumIEEE(bytes.TrimSpace(line))
	return f, nil
}

// closeAll closes files, and ignores errors, since the files were only read.
func closeAll(files ...*logFile) {
	for _, f := range files {
		if f != nil {
			_ = f.Close()
		}
	}
}

func (f *logFile) readHead() ([]byte, error) { return io.ReadAll(io.NewSectionReader(f, 0, headBytes)) }

// hasKey reports whether the first line is complete. Until then, the key may still change.
func (f *logFile) hasKey() bool { return len(f.head) == headBytes || slices.Contains(f.head, '\n') }

// checksum returns the checksum of the part of the head that lies before an offset.
func (f *logFile) checksum(offset int64) uint32 {
	return crc32.ChecksumIEEE(f.head[:min(offset, int64(len(f.head)))])
}

// untilTruncated reads a file, and reports its end once the head has changed. The file has then been truncated, and
// holds other lines.
type untilTruncated struct{ *logFile }

// ReadAt checks the head after the read and not before, because the file may be truncated and filled again at any
// moment.
func (u untilTruncated) ReadAt(p []byte, offset int64) (int, error) {
	n, err := u.File.ReadAt(p, offset)
	if n > 0 {
		if head, err := u.readHead(); err != nil || !bytes.HasPrefix(head, u.head) {
			return 0, cmp.Or(err, io.EOF)
		}
	}
	return n, err
}
