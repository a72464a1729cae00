package main

import (
	"bufio"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gale/gale/topology"
)

const maxLine = 16 << 20

// text is what to count: files and folders, by default the README.
type text struct {
	paths []string
	loop  bool
}

// lines emits each line of a text, and again if it fails.
type lines struct {
	text
	files   []string
	next    int
	file    *os.File
	scanner *bufio.Scanner
}

func (l *lines) Open(*topology.Task) error {
	if len(l.paths) == 0 {
		l.paths = []string{"README.md"}
	}
	for _, root := range l.paths {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				l.files = append(l.files, path)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%w; name text files or folders, by absolute paths on a cluster", err)
		}
	}
	return nil
}

func (l *lines) Next(_ context.Context, out *topology.SpoutCollector) error {
	for l.file == nil || !l.scanner.Scan() {
		if l.file != nil && l.scanner.Err() != nil {
			return fmt.Errorf("%s: %w (a line may have %d MiB)", l.file.Name(), l.scanner.Err(), maxLine>>20)
		}
		if err := l.Close(); err != nil {
			return err
		}
		if l.next == len(l.files) {
			if !l.loop {
				return topology.ErrEnd
			}
			l.next = 0
			return nil
		}
		if err := l.openNext(); err != nil {
			return err
		}
	}
	// The line is its own id, so a replay needs no bookkeeping.
	line := topology.String(l.scanner.Text())
	out.Track(line).Emit(line)
	return nil
}

func (l *lines) Fail(line topology.Value, out *topology.SpoutCollector) error {
	out.Track(line).Emit(line)
	return nil
}

func (l *lines) openNext() (err error) {
	l.file, err = os.Open(l.files[l.next])
	if err != nil {
		return err
	}
	l.next++
	l.scanner = bufio.NewScanner(transform.NewReader(l.file, unicode.BOMOverride(transform.Nop)))
	l.scanner.Buffer(nil, maxLine)
	return nil
}

func (l *lines) Close() error {
	if file := l.file; file != nil {
		l.file = nil
		return file.Close()
	}
	return nil
}
