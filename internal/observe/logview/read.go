package logview

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
)

const (
	// maxChunk bounds the bytes of one reply that continues from a cursor.
	maxChunk = 256 << 10
	// maxLine is the length at which a line is split.
	maxLine    = 16 << 10
	maxMatches = 1000
)

// Chunk is a run of whole lines.
type Chunk struct {
	Lines []string `json:"lines"`
	// Times holds the time of each line.
	Times []time.Time `json:"times"`
	// Cursor says where the next read continues.
	Cursor string `json:"cursor"`
	// More says that the file already has further lines.
	More bool `json:"more"`
	// Gap says that lines before these were rotated away, or that a search had more matches than it returns.
	Gap bool `json:"gap"`
	// Short says why there are fewer of the last lines than were asked for, although the log has more.
	Short string `json:"short,omitempty"`

	// guessed counts the lines at the end whose times are only upper bounds.
	guessed int
}

// add appends the scanner's line. If the line has a time stamp, that also caps the guessed times before it.
func (c *Chunk) add(s *scanner, text string) {
	at, stamped := s.time()
	c.Lines, c.Times = append(c.Lines, text), append(c.Times, at)
	c.guessed++
	if stamped {
		for i := max(len(c.Times)-c.guessed, 0); i < len(c.Times); i++ {
			if c.Times[i].After(at) {
				c.Times[i] = at
			}
		}
		c.guessed = 0
	}
}

// keepLast drops the lines before the last n, and reports whether there were any.
func (c *Chunk) keepLast(n int) bool {
	excess := max(len(c.Lines)-n, 0)
	c.Lines, c.Times = c.Lines[excess:], c.Times[excess:]
	return excess > 0
}

// An openLog is read up to the size that it had when it was opened.
type openLog struct {
	*os.File
	info  fs.FileInfo
	index logfile.Index
}

// A cursor is a position in a log. It identifies the file by its inode and a checksum of its start, since inodes are
// reused.
type cursor struct {
	inode  uint64
	offset int64
	head   uint32
}

const headSize = 64

func (f openLog) cursorAt(offset int64) cursor {
	head := make([]byte, min(offset, headSize))
	n, _ := f.ReadAt(head, 0) // A truncated file gets a different checksum.
	return cursor{f.info.Sys().(*syscall.Stat_t).Ino, offset, crc32.ChecksumIEEE(head[:n])}
}

func (c cursor) String() string { return fmt.Sprintf("%d-%d-%d", c.inode, c.offset, c.head) }

// fromStart is the cursor of a file that does not exist yet.
const fromStart = "0-0-0"

func parseCursor(text string) (c cursor, ok bool) {
	_, err := fmt.Sscanf(text, "%d-%d-%d", &c.inode, &c.offset, &c.head)
	return c, err == nil && c.offset >= 0
}

// offsetOf returns the offset at which to continue: the cursor's, or 0 if the file was replaced.
func (f openLog) offsetOf(at cursor) (offset int64, gap bool) {
	if at.offset <= f.info.Size() && f.cursorAt(at.offset) == at {
		return at.offset, false
	}
	return 0, at.inode != 0
}

// resume returns the lines after a cursor.
func (f openLog) resume(at cursor) (Chunk, error) {
	offset, gap := f.offsetOf(at)
	c, err := f.read(offset, maxChunk)
	c.Gap = gap
	return c, err
}

func (f openLog) read(offset, maxBytes int64) (Chunk, error) {
	c := Chunk{Lines: []string{}, More: offset+maxBytes < f.info.Size()}
	s := f.scan(io.NewSectionReader(f, offset, min(maxBytes, f.info.Size()-offset)), offset, true)
	for s.Scan() {
		c.add(s, s.masked())
	}
	c.Cursor = f.cursorAt(s.end).String()
	return c, s.Err()
}

func (f openLog) scan(content io.Reader, offset int64, whole bool) *scanner {
	s := newScanner(content, offset, f.index, whole)
	s.printed = isPrinted(f.info.Name())
	return s
}

// search returns the newest lines from an offset on that contain text, ignoring case.
func (f openLog) search(ctx context.Context, offset int64, text string, most int) (c Chunk, err error) {
	var content io.Reader = io.NewSectionReader(f, offset, f.info.Size()-offset)
	rotated := strings.HasSuffix(f.Name(), ".gz")
	if rotated {
		content, err = gzip.NewReader(content)
		if err != nil {
			return c, fmt.Errorf("%s: %w", f.Name(), err)
		}
	}
	// An unfinished last line is searched too, unless the file is still being written.
	wanted := bytes.ToLower([]byte(text))
	s := f.scan(content, offset, !rotated && time.Since(f.info.ModTime()) < time.Second)
	for ctx.Err() == nil && s.Scan() {
		if line, found := s.match(wanted); found {
			c.add(s, line)
			c.Gap = c.keepLast(most) || c.Gap
		}
	}
	c.Cursor = f.cursorAt(s.end).String()
	return c, errors.Join(ctx.Err(), s.Err())
}

// File describes a file in a worker's directory.
type File struct {
	Name     string    `json:"name"`
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified"`
}

// list returns the plain files of a directory, the oldest first.
func list(root *os.Root, dir string) ([]File, error) {
	entries, err := fs.ReadDir(root.FS(), dir)
	files := []File{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !artifacts.IsIndex(info.Name()) {
			files = append(files, File{info.Name(), info.Size(), info.ModTime()})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return a.Modified.Compare(b.Modified) })
	return files, err
}
