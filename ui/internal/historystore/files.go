package historystore

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
)

// seriesDir has the version of the file format in its name.
const seriesDir = "series-1"

// seriesFiles keeps one file for each series, and at most limit files.
type seriesFiles struct {
	dir   *Dir
	limit int
	// written has the time of each file's last write. Only write uses it.
	written map[string]time.Time
}

func openSeriesFiles(dir *Dir, limit int) *seriesFiles {
	s := &seriesFiles{dir: dir, limit: limit, written: map[string]time.Time{}}
	if dir.path == "" {
		return s
	}
	entries, err := os.ReadDir(filepath.Join(dir.path, seriesDir))
	dir.recordWrite(seriesDir, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			s.written[filepath.Join(seriesDir, entry.Name())] = info.ModTime()
		}
	}
	return s
}

// fileOf returns the path of a series' file. The name is a hash, because users choose the names of topologies and
// components.
func fileOf(series Series) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", series.Owner, series.Topology, series.Component))
	return filepath.Join(seriesDir, fmt.Sprintf("%x", sum[:16]))
}

func (s *seriesFiles) read(series Series, r ring, from, to uint32) []Point {
	data, _ := s.dir.read(fileOf(series), seriesBytes)
	points, damaged := r.read(data, from, to)
	if damaged {
		s.dir.recordDamage(fileOf(series))
	}
	return points
}

func (s *seriesFiles) write(batch map[Series][len(rings)][]Point, now time.Time) {
	if s.dir.path == "" {
		return
	}
	needed := 0
	for series := range batch {
		if _, exists := s.written[fileOf(series)]; exists {
			s.written[fileOf(series)] = now
		} else {
			needed++
		}
	}
	err := s.makeRoom(needed, now)
	// If there is not room for all, whole topologies come before components, since their Component is empty.
	for _, series := range slices.SortedFunc(maps.Keys(batch), func(a, b Series) int { return cmp.Compare(a.Component, b.Component) }) {
		err = cmp.Or(s.writeSeries(fileOf(series), batch[series], now), err)
	}
	if err != nil || len(batch) > 0 {
		s.dir.recordWrite(seriesDir, err)
	}
}

// makeRoom removes the files that have expired. If needed more files would pass the limit, it also removes those that
// have gone unwritten for longest, but spares series that are still active.
func (s *seriesFiles) makeRoom(needed int, now time.Time) error {
	for _, file := range slices.SortedFunc(maps.Keys(s.written), func(a, b string) int { return s.written[a].Compare(s.written[b]) }) {
		unused := now.Sub(s.written[file])
		if unused <= Retention && len(s.written) <= s.limit && (unused < recentPeriod || len(s.written)+needed <= s.limit) {
			break
		}
		if err := os.Remove(filepath.Join(s.dir.path, file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(s.written, file)
	}
	return nil
}

func (s *seriesFiles) writeSeries(file string, points [len(rings)][]Point, now time.Time) error {
	if _, exists := s.written[file]; !exists && len(s.written) >= s.limit {
		return fmt.Errorf("there is room for the charts of %d components, and more than that run; raise %s", s.limit, conf.UIHistoryMB.Name)
	}
	opened, err := os.OpenFile(filepath.Join(s.dir.path, file), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	s.written[file] = now
	for i, r := range rings {
		for _, p := range points[i] {
			err = cmp.Or(err, r.write(opened, p))
		}
	}
	return cmp.Or(err, opened.Close())
}
