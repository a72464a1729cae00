package main

import (
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/topology"
)

// upgrade converts the positions that an earlier version of this program has stored, which have only a file's name,
// an offset and a time. It shows that checkpoints outlive the code that wrote them. A new program needs nothing like
// it.
func upgrade(dir string, positions map[string]topology.Value) (map[string]topology.Value, error) {
	names := slices.Sorted(maps.Keys(positions))
	if len(names) == 0 || positions[names[0]].Len() >= (position{}).value().Len() {
		return positions, nil
	}
	files, err := openDir(dir)
	if err != nil {
		return nil, err
	}
	defer closeAll(files...)
	upgraded, free := map[string]topology.Value{}, slices.Clone(files)
	// Rotation may have renamed the files, so the lines before the offset are better evidence than the name. The tests
	// run from the strictest to the weakest.
	for _, matches := range []func(f *logFile, named bool, p position) bool{
		func(f *logFile, named bool, p position) bool { return named && f.hasLinesBefore(p) },
		func(f *logFile, _ bool, p position) bool { return f.hasLinesBefore(p) },
		func(f *logFile, named bool, p position) bool { return named && f.beginsBefore(p) },
	} {
		names = slices.DeleteFunc(names, func(name string) bool {
			p := position{offset: positions[name].Index(0).Int64(), maxTime: time.Unix(positions[name].Index(1).Int64(), 0)}
			i := slices.IndexFunc(free, func(f *logFile) bool {
				return 0 < p.offset && p.offset <= f.size && matches(f, filepath.Base(f.Name()) == name, p)
			})
			if i >= 0 {
				found := position{offset: p.offset, key: free[i].key, checksum: free[i].checksum(p.offset)}
				found.observeTime(p.maxTime)
				upgraded[name], free = found.value(), slices.Delete(free, i, i+1)
			}
			return i >= 0
		})
	}
	return upgraded, nil
}

// hasLinesBefore reports whether a line ends at the position's offset, and the latest time shortly before it is the position's.
func (f *logFile) hasLinesBefore(p position) bool {
	start := max(p.offset-maxLineBytes, 0)
	text, err := io.ReadAll(io.NewSectionReader(f, start, p.offset-start))
	var latest time.Time
	for line := range strings.Lines(string(text)) {
		if at, _ := parse(line); at.After(latest) {
			latest = at
		}
	}
	return err == nil && latest.Unix() == p.maxTime.Unix() && (p.offset == f.size || strings.HasSuffix(string(text), "\n"))
}

// beginsBefore reports whether the file's first line is no later than the position's time. That is false for a new
// file that has taken the old one's name.
func (f *logFile) beginsBefore(p position) bool {
	line, _, _ := strings.Cut(string(f.head), "\n")
	at, _ := parse(line)
	return at.Unix() <= p.maxTime.Unix()
}
