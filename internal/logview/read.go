package logview

import (
	"bufio"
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

	"github.com/gale/gale/conf"
)

const (
	// maxChunk bounds the text of one answer.
	maxChunk = 256 << 10
	// maxLine is where a line is cut in two.
	maxLine    = 16 << 10
	maxMatches = 1000
)

// Chunk is a run of whole lines.
type Chunk struct {
	Lines []string `json:"lines"`
	// Cursor is where to go on.
	Cursor string `json:"cursor"`
	// More says that the file already has more.
	More bool `json:"more"`
	// Gap says that lines before these were rotated away, or that a search found more.
	Gap bool `json:"gap"`
}

// A cursor knows its file by inode and by how it starts, since inodes are used again.
type cursor struct {
	inode  uint64
	offset int64
	head   uint32
}

const headSize = 64

func cursorAt(f *os.File, info fs.FileInfo, offset int64) cursor {
	head := make([]byte, min(offset, headSize))
	n, _ := f.ReadAt(head, 0) // a short file gets another sum
	return cursor{info.Sys().(*syscall.Stat_t).Ino, offset, crc32.ChecksumIEEE(head[:n])}
}

func (c cursor) String() string { return fmt.Sprintf("%d-%d-%d", c.inode, c.offset, c.head) }

// fromStart is the cursor of a file that has yet to appear.
const fromStart = "0-0-0"

func parseCursor(text string) (c cursor, ok bool) {
	_, err := fmt.Sscanf(text, "%d-%d-%d", &c.inode, &c.offset, &c.head)
	return c, err == nil && c.offset >= 0
}

// tail returns the last lines of a file.
func tail(f *os.File, info fs.FileInfo, lines int) (Chunk, error) {
	start := max(info.Size()-maxChunk, 0)
	c, err := read(f, info, start)
	if start > 0 && len(c.Lines) > 0 {
		c.Lines = c.Lines[1:]
	}
	c.Lines = c.Lines[max(len(c.Lines)-lines, 0):]
	return c, err
}

// resume returns the lines after a cursor, or from the start if the file was replaced.
func resume(f *os.File, info fs.FileInfo, at cursor) (Chunk, error) {
	if at.offset <= info.Size() && cursorAt(f, info, at.offset) == at {
		return read(f, info, at.offset)
	}
	c, err := read(f, info, 0)
	c.Gap = at.inode != 0
	return c, err
}

func read(f *os.File, info fs.FileInfo, offset int64) (Chunk, error) {
	data, err := io.ReadAll(io.NewSectionReader(f, offset, min(maxChunk, info.Size()-offset)))
	c := Chunk{Lines: []string{}, More: offset+maxChunk < info.Size()}
	for {
		advance, line, _ := splitLines(data, false)
		if advance == 0 {
			break
		}
		c.Lines, data, offset = append(c.Lines, conf.MaskedText(string(line))), data[advance:], offset+int64(advance)
	}
	c.Cursor = cursorAt(f, info, offset).String()
	return c, err
}

func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	if len(data) >= maxLine && bytes.IndexByte(data[:maxLine], '\n') < 0 {
		// A cut between the entries of a printed configuration leaves each secret with its name.
		cut := maxLine
		if comma := bytes.LastIndex(data[:maxLine], []byte(", ")); comma >= maxLine/2 {
			cut = comma + len(", ")
		}
		return cut, data[:cut], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// search adds a file's lines that hold the text, in any case, and keeps the newest.
func (c *Chunk) search(ctx context.Context, f *os.File, text string, lines int) (err error) {
	var content io.Reader = f
	if strings.HasSuffix(f.Name(), ".gz") {
		if content, err = gzip.NewReader(f); err != nil {
			return fmt.Errorf("%s: %w", f.Name(), err)
		}
	}
	wanted, scanner := bytes.ToLower([]byte(text)), bufio.NewScanner(content)
	scanner.Split(splitLines)
	for ctx.Err() == nil && scanner.Scan() {
		if !bytes.Contains(bytes.ToLower(scanner.Bytes()), wanted) {
			continue
		}
		// A match within a secret would confirm a guess at it.
		if line := conf.MaskedText(scanner.Text()); strings.Contains(strings.ToLower(line), string(wanted)) {
			if c.Lines = append(c.Lines, line); len(c.Lines) > lines {
				c.Lines, c.Gap = c.Lines[1:], true
			}
		}
	}
	return errors.Join(ctx.Err(), scanner.Err())
}

// File describes one in a worker's folder.
type File struct {
	Name     string    `json:"name"`
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified"`
}

// list returns the plain files of a folder, the oldest first.
func list(root *os.Root, dir string) ([]File, error) {
	entries, err := fs.ReadDir(root.FS(), dir)
	files := []File{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, File{info.Name(), info.Size(), info.ModTime()})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return a.Modified.Compare(b.Modified) })
	return files, err
}
