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

const maxLineBytes = 64 << 10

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
		if crc32.ChecksumIEEE([]byte(entries[i].Name()))%uint32(l.task.Count()) != uint32(l.task.Index()) {
			continue
		}
		f := &logFile{}
		if p, ok := positions[entries[i].Name()]; ok {
			f.offset, f.reached = p.Index(0).Int64(), time.Unix(p.Index(1).Int64(), 0)
		}
		if f.File, err = os.Open(filepath.Join(l.dir, entries[i].Name())); err == nil {
			f.lines = bufio.NewReaderSize(f.rest(), maxLineBytes)
			l.own = append(l.own, f)
		}
	}
	return err
}

func (l *logs) Positions() (map[string]topology.Value, error) {
	positions := map[string]topology.Value{}
	for _, f := range l.own {
		positions[filepath.Base(f.Name())] = topology.List(topology.Int64(f.offset), topology.Int64(f.reached.Unix()))
	}
	return positions, nil
}

// Next reads from the file that is furthest behind, which keeps few windows open.
func (l *logs) Next(_ context.Context, out *topology.SpoutCollector) error {
	slices.SortFunc(l.own, func(a, b *logFile) int { return a.reached.Compare(b.reached) })
	for _, f := range l.own {
		out.SetReached(l.own[0].reached)
		line, err := f.lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) && (l.follow || len(line) == 0) {
			f.lines.Reset(f.rest()) // a line that is half written is read again
			continue
		} else if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("%s at byte %d, where a line of up to %d bytes should be: %w", f.Name(), f.offset, maxLineBytes, err)
		}
		l.emit(f, strings.Fields(strings.TrimPrefix(string(line), "\uFEFF")), out)
		f.offset += int64(len(line))
		return nil
	}
	if l.follow && len(l.own) > 0 {
		return nil
	}
	return topology.ErrEnd
}

// emit reports a bad line and goes on. An error would only bring the same line again.
func (l *logs) emit(f *logFile, words []string, out *topology.SpoutCollector) {
	if len(words) == 0 {
		return
	}
	at, err := time.Parse(time.RFC3339, words[0])
	if err != nil || len(words) != 2 {
		l.task.ReportError(fmt.Errorf("%s: the line at byte %d is left out, since it is not an RFC 3339 time and a page", f.Name(), f.offset))
		return
	}
	if at.After(f.reached) {
		f.reached = at
	}
	out.SetTime(at)
	out.Emit(topology.String(words[1]))
}

func (f *logFile) rest() io.Reader { return io.NewSectionReader(f, f.offset, math.MaxInt64-f.offset) }

func (l *logs) Close() (err error) {
	for _, f := range l.own {
		err = errors.Join(err, f.Close())
	}
	return err
}
