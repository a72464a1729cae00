package logfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sort"
	"syscall"
	"time"
)

// An index file records when a log reached which size, so that lines without a time stamp can be merged by time. It
// holds the log's inode, followed by entries of a size and a time in Unix nanoseconds. All are big-endian 64-bit
// numbers.
const (
	headerSize = 8
	entrySize  = 16
	// maxEntries bounds an index to 256 KiB.
	maxEntries = 16 << 10
)

type indexEntry struct{ size, nanos int64 }

// Index tells when the parts of one log were written.
type Index struct {
	entries  []indexEntry
	modified time.Time
}

func inodeOf(log fs.FileInfo) uint64 { return log.Sys().(*syscall.Stat_t).Ino }

// ReadIndex reads the index of a log. If file is nil or belongs to another log, the index knows only the log's
// modification time.
func ReadIndex(file io.ReaderAt, log fs.FileInfo) Index {
	index := Index{modified: log.ModTime()}
	if file == nil {
		return index
	}
	data, _ := io.ReadAll(io.NewSectionReader(file, 0, headerSize+maxEntries*entrySize)) // A partial index is still useful.
	if len(data) < headerSize || binary.BigEndian.Uint64(data) != inodeOf(log) {
		return index
	}
	var last int64
	for data = data[headerSize:]; len(data) >= entrySize; data = data[entrySize:] {
		m := indexEntry{int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint64(data[8:]))}
		if m.size > last {
			index.entries, last = append(index.entries, m), m.size
		}
	}
	return index
}

// WrittenBetween returns the times between which the log reached a size. after is zero if it is not known.
func (x Index) WrittenBetween(size int64) (after, by time.Time) {
	at := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].size >= size })
	if at > 0 {
		after = time.Unix(0, x.entries[at-1].nanos)
	}
	if at == len(x.entries) {
		return after, x.modified
	}
	return after, time.Unix(0, x.entries[at].nanos)
}

// Indexer writes the index of one log. It keeps no file open between calls.
type Indexer struct {
	// Log and File are the paths of the log and of its index.
	Log, File string

	inode uint64
	size  int64
}

// Update records the log's size and time, if it has changed. asOwner runs a function with the rights of the directory's
// owner.
func (x *Indexer) Update(asOwner func(func() error) error) error {
	log, err := os.Lstat(x.Log)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if log.Size() == x.size && (x.size == 0 || inodeOf(log) == x.inode) {
		return nil
	}
	x.inode, x.size = inodeOf(log), log.Size()
	return asOwner(func() error {
		f, err := os.OpenFile(x.File, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, fileMode)
		if err != nil {
			return err
		}
		return errors.Join(addEntry(f, log), f.Close())
	})
}

func addEntry(f *os.File, log fs.FileInfo) error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return errors.Join(fmt.Errorf("%s is no plain file", f.Name()), err)
	}
	next, end := indexEntry{log.Size(), log.ModTime().UnixNano()}, info.Size()
	var header [headerSize]byte
	var last [entrySize]byte
	_, headerErr := f.ReadAt(header[:], 0)
	_, lastErr := f.ReadAt(last[:], end-entrySize)
	if headerErr != nil || lastErr != nil || end%entrySize != headerSize ||
		binary.BigEndian.Uint64(header[:]) != inodeOf(log) || int64(binary.BigEndian.Uint64(last[:])) > next.size {
		return rewrite(f, log, []indexEntry{next}) // The log is new, or was rotated.
	}
	if end < headerSize+maxEntries*entrySize {
		_, err = f.WriteAt(appendEntry(nil, next), end)
		return err
	}
	return rewrite(f, log, append(thinned(ReadIndex(f, log).entries), next))
}

// thinned drops every second entry of the older half, so that old lines lose precision and new ones do not.
func thinned(entries []indexEntry) (kept []indexEntry) {
	for i, m := range entries {
		if i%2 == 1 || i >= len(entries)/2 {
			kept = append(kept, m)
		}
	}
	return kept
}

func rewrite(f *os.File, log fs.FileInfo, entries []indexEntry) error {
	data := binary.BigEndian.AppendUint64(nil, inodeOf(log))
	for _, m := range entries {
		data = appendEntry(data, m)
	}
	_, err := f.WriteAt(data, 0)
	return errors.Join(err, f.Truncate(int64(len(data))))
}

func appendEntry(data []byte, m indexEntry) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(m.size)), uint64(m.nanos))
}
