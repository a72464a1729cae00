package lsm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Segment describes a file of sorted records.
type Segment struct {
	// Name is random, so it stands for the same content on every host and in every checkpoint.
	Name           string
	Bytes, Records int
	CRC            uint32
	// First and Last bound the orders of the records that count. The file may begin with records below First, which
	// a merge has taken.
	First, Last uint64
}

// segmentBytes is the size at which a file is ended.
const segmentBytes = 4 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Dir is the local directory of one task's segments. It is made when the first file is written. Its files are not
// synced, since a restore checks each, and has the checkpoint to fall back on.
type Dir string

// Path returns that of a segment's file.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Write stores a segment's content.
func (d Dir) Write(s Segment, data []byte) error {
	if !filepath.IsLocal(s.Name) {
		return fmt.Errorf("%.100q cannot name a file of keyed state", s.Name)
	}
	// A damaged file of that name may be a checkpoint's too, by a hard link, so it is not overwritten in place.
	_ = os.Remove(d.Path(s.Name))
	err := os.WriteFile(d.Path(s.Name), data, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(string(d), 0o700), os.WriteFile(d.Path(s.Name), data, 0o600))
	}
	return err
}

// Read returns a segment's content, in buf if it fits. It fails if the content is not what was written.
func (d Dir) Read(s Segment, buf []byte) ([]byte, error) {
	f, err := os.OpenInRoot(string(d), s.Name)
	if err != nil {
		return buf, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() != int64(s.Bytes) {
		return buf, errors.Join(err, errChecksum(s))
	}
	if cap(buf) < s.Bytes {
		buf = make([]byte, s.Bytes)
	}
	buf = buf[:s.Bytes]
	if _, err := io.ReadFull(f, buf); err != nil || crc32.Checksum(buf, castagnoli) != s.CRC {
		return buf, errors.Join(err, errChecksum(s))
	}
	return buf, nil
}

func errChecksum(s Segment) error {
	return fmt.Errorf("the local file %s of keyed state is not what was written; check the disk", s.Name)
}

func (d Dir) open(s Segment) (io.ReadCloser, error) { return os.Open(d.Path(s.Name)) }

// RemoveOthers removes the files that keep does not want.
func (d Dir) RemoveOthers(keep func(name string) bool) error {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if !keep(e.Name()) {
			err = errors.Join(err, os.Remove(d.Path(e.Name())))
		}
	}
	return err
}

// A file is a segment in a Dir. It is removed when its last user has released it.
type file struct {
	// written is the segment as it was written. A merge raises First only in a run's copy.
	written Segment
	dir     Dir
	users   atomic.Int32

	// The index is built by the first look-up, since state that fits in memory has none.
	indexing sync.Once
	index    *index
	indexErr error
}

func newFile(dir Dir, s Segment) *file {
	f := &file{written: s, dir: dir}
	f.users.Store(1)
	return f
}

// release ignores errors, since the next restore or the supervisor removes what is left.
func (f *file) release() {
	if f.users.Add(-1) == 0 {
		f.closeIndex()
		_ = os.Remove(f.dir.Path(f.written.Name))
	}
}

func (f *file) closeIndex() {
	if f.index != nil {
		_ = f.index.file.Close()
		f.index = nil
	}
}

// A Writer turns sorted records into the segments of one run.
type Writer struct {
	dir Dir
	// splitsOrders lets records of one order lie in two segments, which a look-up could not handle.
	splitsOrders bool
	buf          []byte
	current      Segment
	run          run
}

// buffers saves each flush the allocation and the growth of a segment's buffer.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Add takes the next record.
func (w *Writer) Add(r *Record) error {
	err := w.addEncoded(r.Order, nil)
	w.buf = r.append(w.buf)
	return err
}

func (w *Writer) addEncoded(order uint64, record []byte) error {
	if w.isFullBefore(order) {
		if err := w.endSegment(); err != nil {
			return err
		}
	}
	if w.current.Records == 0 {
		w.current.First, w.buf = order, (*buffers.Get().(*[]byte))[:0]
	}
	w.current.Last = order
	w.current.Records++
	if len(w.buf)+len(record) > cap(w.buf) {
		// Append would grow a large buffer by only a quarter each time.
		w.buf = slices.Grow(w.buf, len(record)+min(len(w.buf), max(segmentBytes+readBytes-len(w.buf), 0)))
	}
	w.buf = append(w.buf, record...)
	return nil
}

func (w *Writer) isFullBefore(order uint64) bool {
	return len(w.buf) >= segmentBytes && (order != w.current.Last || w.splitsOrders)
}

func (w *Writer) endSegment() error {
	s, data := w.current, w.buf
	if s.Records == 0 {
		return nil
	}
	w.current, w.buf = Segment{}, nil
	defer buffers.Put(&data)
	s.Name, s.Bytes, s.CRC = strings.ToLower(rand.Text()), len(data), crc32.Checksum(data, castagnoli)
	w.run = append(w.run, slice{newFile(w.dir, s), s.First})
	return w.dir.Write(s, data)
}

// writeRun returns the run of the records that fill adds. It leaves no file after an error.
func writeRun(w Writer, fill func(*Writer) error) (run, error) {
	err := fill(&w)
	if err == nil {
		err = w.endSegment()
	}
	if err != nil {
		w.run.release()
		return nil, err
	}
	return w.run, nil
}
