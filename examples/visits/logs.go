package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/topology"
)

const (
	maxLineBytes = 64 << 10
	// headBytes at its start tell a file from another of the same name.
	headBytes = 1 << 10
)

// logs is a topology.Replayer. The files that are there when it starts are its partitions.
type logs struct {
	dir    string
	follow bool
	task   *topology.Task
	own    []*logFile
}

type logFile struct {
	*os.File
	lines *bufio.Reader
	// offset is that of the next line, and reached the latest time before it, if there is one.
	offset  int64
	reached time.Time
}

func (l *logs) Open(task *topology.Task) error {
	l.task = task
	return nil
}

func (l *logs) Resume(positions map[string]topology.Value) error {
	entries, err := os.ReadDir(l.dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		// By name and not by place, since a file may appear between two tasks' listings.
		name := entries[i].Name()
		if entries[i].IsDir() || crc32.ChecksumIEEE([]byte(name))%uint32(l.task.Count()) != uint32(l.task.Index()) {
			continue
		}
		f := &logFile{}
		if f.File, err = os.Open(filepath.Join(l.dir, name)); err == nil {
			l.own = append(l.own, f)
			err = f.resume(positions[name])
		}
	}
	return err
}

// resume goes to a position, unless that is of another file, as after a rotation.
func (f *logFile) resume(position topology.Value) error {
	if position.Kind() != topology.KindNull {
		f.offset = position.Index(0).Int64()
		head, err := f.head()
		if err != nil {
			return err
		} else if position.Len() > 2 && position.Index(2).Int64() != head {
			f.offset = 0
		} else {
			f.reach(time.Unix(position.Index(1).Int64(), 0))
		}
	}
	f.lines = bufio.NewReaderSize(f.rest(), maxLineBytes)
	return nil
}

// head is a checksum of the first bytes that have been read.
func (f *logFile) head() (int64, error) {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(f, 0, min(f.offset, headBytes)))
	return int64(sum.Sum32()), err
}

// reach passes over a time ahead of the clock, which would make all the file's later lines late.
func (f *logFile) reach(at time.Time) {
	if at.After(f.reached) && !at.After(time.Now()) {
		f.reached = at
	}
}

func (l *logs) Positions() (map[string]topology.Value, error) {
	positions := map[string]topology.Value{}
	for _, f := range l.own {
		head, err := f.head()
		if err != nil {
			return nil, err
		}
		positions[filepath.Base(f.Name())] = topology.List(topology.Int64(f.offset), topology.Int64(f.reached.Unix()), topology.Int64(head))
	}
	return positions, nil
}

// Next reads from the file that is furthest behind, which keeps few windows open.
func (l *logs) Next(_ context.Context, out *topology.SpoutCollector) error {
	slices.SortFunc(l.own, func(a, b *logFile) int { return a.reached.Compare(b.reached) })
	for _, f := range l.own {
		out.SetReached(l.own[0].reached)
		line, size, err := f.readLine()
		if errors.Is(err, io.EOF) && (l.follow || size == 0) {
			f.lines.Reset(f.rest()) // A line that is half written is read again.
			continue
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		f.emit(line, size, out)
		f.offset += int64(size)
		return nil
	}
	if l.follow && len(l.own) > 0 {
		return nil
	}
	return topology.ErrEnd
}

// readLine returns up to maxLineBytes of the next line, and its whole size.
func (f *logFile) readLine() (line string, size int, _ error) {
	piece, err := f.lines.ReadSlice('\n')
	for line, size = string(piece), len(piece); errors.Is(err, bufio.ErrBufferFull); size += len(piece) {
		piece, err = f.lines.ReadSlice('\n')
	}
	return line, size, err
}

var errBadLine = fmt.Errorf("a line must have an RFC 3339 time and a page, in up to %d bytes", maxLineBytes)

// emit makes a bad line a dead letter. An error would only bring the same line again.
func (f *logFile) emit(line string, size int, out *topology.SpoutCollector) {
	words := strings.Fields(strings.TrimPrefix(line, "\uFEFF"))
	if len(words) == 0 && size == len(line) {
		return
	}
	if len(words) == 2 && size == len(line) {
		if at, err := time.Parse(time.RFC3339, words[0]); err == nil && !at.IsZero() {
			f.reach(at)
			out.SetTime(at)
			out.Emit(topology.String(words[1]))
			return
		}
	}
	out.Reject(fmt.Sprintf("%s at byte %d", filepath.Base(f.Name()), f.offset), topology.String(line), errBadLine)
}

func (f *logFile) rest() io.Reader { return io.NewSectionReader(f, f.offset, math.MaxInt64-f.offset) }

func (l *logs) Close() (err error) {
	for _, f := range l.own {
		err = errors.Join(err, f.Close())
	}
	return err
}
