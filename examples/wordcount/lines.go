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

// text names the files and directories to count. The default is README.md.
type text struct {
	paths []string
	loop  bool
}

// lines is a spout that emits each line of the text.
type lines struct {
	text
	files   []string
	next    int
	file    *os.File
	scanner *bufio.Scanner
}

// Open is called once for each task, before Next. It lists the files to read.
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

// Next is called again and again, and emits one line each time. After the last line it returns topology.ErrEnd, which
// makes the bolts flush.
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
	// Track has gale follow the tuple through the bolts. The line serves as its own id, so Fail needs no table of
	// pending lines.
	line := topology.String(l.scanner.Text())
	out.Track(line).Emit(line)
	return nil
}

// Fail is called with the id of a tuple that has failed or timed out. Emitting the line again means that every word
// is counted at least once.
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
