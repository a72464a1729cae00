package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// visitLines has a line for each second after noon in the range, each with a page of its own.
func visitLines(from, to int) (text string) {
	for second := from; second < to; second++ {
		text += fmt.Sprintf("%s /%04d\n", noon.Add(time.Duration(second)*time.Second).Format(time.RFC3339), second)
	}
	return text
}

// harness is a directory of logs. It knows which pages were written, and which the runs have read.
type harness struct {
	*testing.T
	dir     string
	written []string

	mu        sync.Mutex
	read      []string
	positions map[string]topology.Value
}

func newHarness(t *testing.T) *harness { return &harness{T: t, dir: t.TempDir()} }

func (s *harness) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *harness) path(name string) string { return filepath.Join(s.dir, name) }

func (s *harness) append(name, text string) {
	f, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	s.check(err)
	_, err = f.WriteString(text)
	s.check(err)
	s.check(f.Close())
}

func (s *harness) write(name string, from, to int) {
	s.append(name, visitLines(from, to))
	for second := from; second < to; second++ {
		s.written = append(s.written, fmt.Sprintf("/%04d", second))
	}
}

func (s *harness) rename(from, to string) { s.check(os.Rename(s.path(from), s.path(to))) }

func (s *harness) copy(from, to string) {
	text, err := os.ReadFile(s.path(from))
	s.check(err)
	s.append(to, string(text))
}

func (s *harness) caughtUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.read) >= len(s.written)
}

// resumed hands positions from run to run, which workertest does not.
type resumed struct {
	logs
	harness *harness
	from    map[string]topology.Value
}

func (r *resumed) Resume(map[string]topology.Value) error { return r.logs.Resume(r.from) }

func (r *resumed) Close() error {
	positions, _ := r.Positions()
	r.harness.mu.Lock()
	defer r.harness.mu.Unlock()
	maps.Copy(r.harness.positions, positions)
	return r.logs.Close()
}

func (s *harness) Execute(in topology.Tuple, _ *topology.Collector) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.read = append(s.read, in.Field("page").String())
	return nil
}

// run checks that each line so far was read once. With steps it follows, and takes each when it has caught up.
func (s *harness) run(tasks int, steps ...func()) {
	s.Helper()
	from, follow, top := s.positions, len(steps) > 0, topology.New().ExactlyOnce()
	s.positions = map[string]topology.Value{}
	top.Spout("logs", func() topology.Spout { return &resumed{logs{dir: s.dir, follow: follow}, s, from} }).Emits("page").Parallelism(tasks)
	top.Bolt("pages", func() topology.Bolt { return topology.BoltFunc(s.Execute) }).From("logs", topology.Shuffle())
	var options []workertest.Option
	if follow {
		options = append(options, workertest.Until(func() bool {
			for ; len(steps) > 0 && s.caughtUp(); steps = steps[1:] {
				steps[0]()
			}
			return len(steps) == 0 && s.caughtUp()
		}))
	}
	got := workertest.Run(s.T, top, options...)
	slices.Sort(s.read)
	slices.Sort(s.written)
	if !slices.Equal(s.read, s.written) || len(got.DeadLetters) > 0 {
		s.Fatalf("%d lines were read of %d, with the dead letters %.100v", len(s.read), len(s.written), got.DeadLetters)
	}
}

// Each rotation ends access.log, which has been read up to a second.
var rotations = map[string]func(s *harness, second int){
	"rename": func(s *harness, second int) {
		s.write("access.log", second, second+2)
		s.rename("access.log", "access.log.1")
	},
	"copy and truncate": func(s *harness, second int) {
		s.write("access.log", second, second+2)
		s.copy("access.log", "access.log.1")
		s.check(os.Truncate(s.path("access.log"), 0))
	},
	"replace": func(s *harness, _ int) { s.check(os.Remove(s.path("access.log"))) },
	"compress": func(s *harness, _ int) {
		s.append("access.log.1.gz", "\x1f\x8b\n")
		s.check(os.Remove(s.path("access.log")))
	},
}

// eachRotation tries a log that is shorter than a head, and one that is longer.
func eachRotation(t *testing.T, test func(s *harness, rotate func())) {
	for name, rotation := range rotations {
		for _, lines := range []int{3, 300} {
			t.Run(fmt.Sprint(name, " after ", lines), func(t *testing.T) {
				t.Parallel()
				s := newHarness(t)
				s.write("access.log", 0, lines)
				test(s, func() {
					rotation(s, lines)
					s.write("access.log", 1000, 1400)
				})
			})
		}
	}
}

func TestRotationBetweenRuns(t *testing.T) {
	eachRotation(t, func(s *harness, rotate func()) {
		s.run(2)
		rotate()
		s.run(3)
		s.run(1)
	})
}

func TestRotationWhileFollowing(t *testing.T) {
	eachRotation(t, func(s *harness, rotate func()) {
		s.run(2, rotate)
		s.run(3)
	})
}

// storedByName is the position of a run that has read all of visitLines(from, to).
func storedByName(from, to int) topology.Value {
	return topology.List(topology.Int(len(visitLines(from, to))), topology.Int64(noon.Unix()+int64(to)-1))
}

func TestPositionsByNameResume(t *testing.T) {
	for _, rotated := range []bool{false, true} {
		eachRotation(t, func(s *harness, rotate func()) {
			lines := len(s.written)
			s.write("other.log", 500, 505)
			s.read = slices.Clone(s.written)
			s.positions = map[string]topology.Value{
				"access.log": storedByName(0, lines), "other.log": storedByName(500, 505), "gone.log": storedByName(600, 601),
				"empty.log": topology.List(topology.Int(0), topology.Int64(time.Time{}.Unix())),
			}
			s.write("other.log", 505, 510)
			s.write("empty.log", 700, 703)
			if !rotated {
				s.run(3)
			}
			rotate()
			s.run(2)
		})
	}
}

func TestAPositionByNameResumesLongAfterALineFromTheFuture(t *testing.T) {
	s, future := newHarness(t), noon.AddDate(100, 0, 0)
	text := future.Format(time.RFC3339) + " /\n" + visitLines(0, 3000)
	s.append("a.log", text)
	s.positions = map[string]topology.Value{"a.log": topology.List(topology.Int(len(text)), topology.Int64(future.Unix()))}
	s.write("a.log", 3000, 3001)
	s.run(2)
}

func TestFollowingFindsNewFiles(t *testing.T) {
	t.Parallel()
	s := newHarness(t)
	s.append("half.log", "2026-01-31T1")
	s.run(3, func() { s.write("a.log", 0, 3) }, func() {
		s.append("half.log", "2:00:00Z /half\n")
		s.written = append(s.written, "/half")
		s.write("b.log", 3, 6)
	})
}

func TestACopyIsNotCountedBeforeTheTruncation(t *testing.T) {
	s := newHarness(t)
	s.write("access.log", 0, 3)
	s.run(2)
	s.copy("access.log", "access.log.1")
	s.write("access.log", 3, 5)
	s.run(3)
}

func TestFilesWithTheSameFirstLineAreKeptApart(t *testing.T) {
	s := newHarness(t)
	s.write("a.log", 0, 1)
	s.run(2)
	s.write("a.log", 1, 3)
	s.write("b.log", 0, 1)
	s.write("b.log", 5, 9)
	s.run(3)
	s.rename("a.log", "c.log")
	s.write("c.log", 10, 20)
	s.run(2)
}

func TestAPositionOutlastsItsFileForADay(t *testing.T) {
	s := newHarness(t)
	s.check(os.Mkdir(s.path("away"), 0o755))
	s.write("a.log", 0, 3)
	s.run(2)
	s.rename("a.log", "away/a.log")
	s.run(3)
	s.rename("away/a.log", "a.log")
	s.run(1)
	s.rename("a.log", "away/a.log")
	for name, v := range s.positions {
		p := positionOf(v)
		p.missingSince = time.Now().Add(-keepMissing - time.Minute)
		s.positions[name] = p.value()
	}
	s.run(1)
	if len(s.positions) > 0 {
		t.Errorf("%v is still kept", s.positions)
	}
}

// deleting removes the logs once they are open, and scans before each line.
type deleting struct{ logs }

func (d *deleting) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if err := ignoreNotExist(os.Remove(filepath.Join(d.dir, "a.log"))); err != nil {
		return err
	}
	if err := d.scan(); err != nil {
		return err
	}
	return d.logs.Next(ctx, out)
}

func TestADeletedFileIsReadToItsEnd(t *testing.T) {
	dir, top := dirWith(t, map[string]string{"a.log": visitLines(0, 5)}), topology.New().ExactlyOnce()
	top.Spout("logs", func() topology.Spout { return &deleting{logs{dir: dir}} }).Emits("page")
	if got := workertest.Run(t, top).Emitted("logs"); len(got) != 5 {
		t.Errorf("%v", got)
	}
}

func TestAnIdleFileOrATaskWithoutFilesHoldsNoWindowOpen(t *testing.T) {
	for name, c := range map[string]struct {
		files             map[string]string
		tasks, idleMillis int
	}{
		"idle file": {map[string]string{"a.log.1": visitLines(0, 1), "a.log": visitLines(1, 100)}, 1, 200},
		"no files":  {map[string]string{"a.log": visitLines(0, 100)}, 3, 0},
	} {
		t.Run(name, func(t *testing.T) {
			to := t.TempDir()
			top := visits(dirWith(t, c.files), to, true, c.tasks).Set("gale.event.time.idle.ms", c.idleMillis)
			workertest.Run(t, top, workertest.Until(func() bool {
				return strings.Count(strings.Join(results(to), ""), "12:00:00Z") == 60
			}))
		})
	}
}
