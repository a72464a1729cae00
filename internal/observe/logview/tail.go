package logview

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// The limits of a read of the last lines.
const (
	// maxTail bounds the bytes from one file. maxTails bounds those from all files together, but each file gets at
	// least maxChunk.
	maxTail      = 8 << 20
	maxTails     = 64 << 20
	maxTailLines = 100_000
)

// tail returns the last lines, as far as they lie in the last maxBytes of the file. The pieces of a long line count as
// one line.
func (f openLog) tail(lines int, maxBytes int64) (c Chunk, found int, err error) {
	limit := max(f.info.Size()-maxBytes, 0)
	start, found, err := f.startOfLast(min(lines, maxTailLines), limit)
	if err != nil {
		return c, 0, err
	}
	c, err = f.read(max(start, limit), maxBytes)
	if lines == 0 {
		c.keepLast(0)
	} else if start < limit {
		// The first piece starts within a line, and could hold a secret without its name.
		c.keepLast(max(len(c.Lines)-1, 0))
	}
	switch {
	case found == lines || start == 0:
	case found == maxTailLines:
		c.Short = fmt.Sprintf("a read takes up to %d lines of a file", maxTailLines)
	default:
		c.Short = fmt.Sprintf("this read takes up to %d KiB of a file, which hold %d whole lines", maxBytes>>10, found)
	}
	return c, found, err
}

// startOfLast returns the offset of the last whole lines that start at or after limit, and their number.
// The offset is -1 if there are none.
func (f openLog) startOfLast(lines int, limit int64) (start int64, found int, _ error) {
	// The first line break from the end is that of the last whole line.
	start, found = -1, -1
	block, floor := make([]byte, maxLine), max(limit-1, 0)
	for end := f.info.Size(); end > floor; {
		from := max(end-maxLine, floor)
		n, err := f.ReadAt(block[:end-from], from)
		if err != nil && !errors.Is(err, io.EOF) { // A rotation may have truncated the file.
			return 0, 0, err
		}
		for at := bytes.LastIndexByte(block[:n], '\n'); at >= 0; at = bytes.LastIndexByte(block[:at], '\n') {
			start, found = from+int64(at)+1, found+1
			if found == lines {
				return start, found, nil
			}
		}
		end = from
	}
	if limit == 0 {
		return 0, found + 1, nil
	}
	if found < 1 {
		return -1, 0, nil
	}
	return start, found, nil
}
