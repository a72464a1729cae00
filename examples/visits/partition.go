package main

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/gale/gale/topology"
)

const maxLineBytes = 64 << 10

// position is what a checkpoint stores about a partition.
type position struct {
	// offset is that of the next line to read. maxTime is the latest event time before it, or zero.
	offset  int64
	maxTime time.Time
	// key and checksum identify the file, whatever its name is by then.
	key, checksum uint32
	missingSince  time.Time
}

func (p position) value() topology.Value {
	return topology.List(topology.Int64(p.offset), topology.Int64(p.maxTime.Unix()),
		topology.Int64(int64(p.key)), topology.Int64(int64(p.checksum)), topology.Int64(p.missingSince.Unix()))
}

func positionOf(v topology.Value) position {
	field := func(i int) int64 { return v.Index(i).Int64() }
	return position{field(0), time.Unix(field(1), 0), uint32(field(2)), uint32(field(3)), time.Unix(field(4), 0)}
}

func (p position) isIn(f *logFile) bool { return f.key == p.key && f.checksum(p.offset) == p.checksum }

// partition is the sequence of lines of one file. It stays the same when rotation renames or copies the file.
type partition struct {
	position
	// file is nil while the file is missing from the directory.
	file  *logFile
	lines *bufio.Reader
	// atEnd is set when the file has no more lines, so that it is not read again for each line of the other files.
	// idleSince is when that first happened.
	atEnd     bool
	idleSince time.Time
}

// open makes the partition read from f, starting at its offset.
func (p *partition) open(f *logFile) {
	closeAll(p.file)
	if p.lines == nil {
		p.lines = bufio.NewReaderSize(nil, maxLineBytes)
	}
	p.file, p.atEnd, p.missingSince = f, false, time.Time{}
	p.rewind()
}

func (p *partition) rewind() {
	p.lines.Reset(io.NewSectionReader(untilTruncated{p.file}, p.offset, math.MaxInt64-p.offset))
}

// next emits one line, or sets atEnd if there is none.
func (p *partition) next(follow bool, out *topology.SpoutCollector) error {
	line, size, err := p.readLine()
	if errors.Is(err, io.EOF) && (follow || size == 0) {
		p.rewind() // A line that is half written is read again.
		p.atEnd = true
		if p.idleSince.IsZero() {
			p.idleSince = time.Now()
		}
		return nil
	} else if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	p.emit(line, size, out)
	if left := headBytes - p.offset; left > 0 {
		p.checksum = crc32.Update(p.checksum, crc32.IEEETable, []byte(line[:min(len(line), int(left))]))
	}
	p.offset += int64(size)
	p.idleSince = time.Time{}
	return nil
}

// readLine returns up to maxLineBytes of the next line, and its whole size.
func (p *partition) readLine() (line string, size int, _ error) {
	piece, err := p.lines.ReadSlice('\n')
	for line, size = string(piece), len(piece); errors.Is(err, bufio.ErrBufferFull); size += len(piece) {
		piece, err = p.lines.ReadSlice('\n')
	}
	return line, size, err
}

var errBadLine = fmt.Errorf("a line must have an RFC 3339 time and a page, in up to %d bytes", maxLineBytes)

// emit emits a line's page with the line's time as its event time. A bad line becomes a dead letter, because
// returning an error would only roll back and bring the same line again.
func (p *partition) emit(line string, size int, out *topology.SpoutCollector) {
	if at, page := parse(line); !at.IsZero() && size == len(line) {
		p.observeTime(at)
		out.SetTime(at)
		out.Emit(topology.String(page))
	} else if strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")) != "" || size > len(line) {
		out.Reject(fmt.Sprintf("%s at byte %d", filepath.Base(p.file.Name()), p.offset), topology.String(line), errBadLine)
	}
}

// parse returns the zero time for a bad line.
func parse(line string) (at time.Time, page string) {
	if words := strings.Fields(strings.TrimPrefix(line, "\uFEFF")); len(words) == 2 {
		if at, err := time.Parse(time.RFC3339, words[0]); err == nil {
			return at, words[1]
		}
	}
	return time.Time{}, ""
}

// observeTime raises maxTime. It ignores a time in the future, which would make all of the file's later lines late.
func (p *position) observeTime(at time.Time) {
	if at.After(p.maxTime) && !at.After(time.Now()) {
		p.maxTime = at
	}
}
