package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale/gale/topology"
)

const (
	scanInterval = time.Second
	// keepMissing is how long the position of a missing file is kept. A scan can miss a file that is being renamed, and
	// a file system may be mounted late.
	keepMissing = 24 * time.Hour
)

// logs is a spout that can resume from a checkpoint, by implementing topology.Replayer. Each file in its directory is
// a partition, which one task reads.
type logs struct {
	dir         string
	follow      bool
	task        *topology.Task
	idleTimeout time.Duration
	partitions  []*partition
	scanned     time.Time
	// skipped has the files that the last scan left out, so that each is logged once.
	skipped []string
}

func (l *logs) Open(task *topology.Task) error {
	l.task, l.idleTimeout = task, time.Minute
	if millis, set := task.Conf()["gale.event.time.idle.ms"].(int64); set {
		l.idleTimeout = time.Duration(millis) * time.Millisecond
	}
	return nil
}

func (l *logs) owns(key uint32) bool { return key%uint32(l.task.Count()) == uint32(l.task.Index()) }

// Resume is called after Open with the positions of all tasks, from the last checkpoint. The number of tasks may have
// changed since then, so each task picks the positions that are now its own.
func (l *logs) Resume(positions map[string]topology.Value) error {
	positions, err := upgrade(l.dir, positions)
	if err != nil {
		return err
	}
	for _, v := range positions {
		if p := positionOf(v); l.owns(p.key) {
			l.partitions = append(l.partitions, &partition{position: p})
		}
	}
	return l.scan()
}

// Positions is called for each checkpoint, and says where the task would go on in each of its files.
func (l *logs) Positions() (map[string]topology.Value, error) {
	positions := map[string]topology.Value{}
	for i, p := range l.partitions {
		// The names must be unique among all tasks. No two tasks own the same key, and the index separates files with the
		// same first line.
		positions[fmt.Sprintf("%08x-%d", p.key, i)] = p.value()
	}
	return positions, nil
}

// scan lists the directory. It finds the file of each known partition, under whatever name that has now, and starts a
// new partition for each other file.
func (l *logs) scan() error {
	files, err := openDir(l.dir)
	if err != nil {
		return err
	}
	files = l.selectFiles(files)
	l.scanned = time.Now()
	// The partitions that have read most choose first, because a short head may match several files.
	slices.SortFunc(l.partitions, func(a, b *partition) int { return cmp.Compare(b.offset, a.offset) })
	for _, p := range l.partitions {
		if i := slices.IndexFunc(files, p.isIn); i >= 0 {
			p.open(files[i])
			files = slices.Delete(files, i, i+1)
		} else if p.missingSince.IsZero() {
			// A file that was deleted stays open until it has been read to its end once more.
			p.missingSince, p.atEnd, p.idleSince = l.scanned, false, time.Time{}
		} else if !p.idleSince.IsZero() {
			closeAll(p.file)
			p.file, p.lines = nil, nil
		}
	}
	l.partitions = slices.DeleteFunc(l.partitions, func(p *partition) bool { return p.file == nil && l.scanned.Sub(p.missingSince) > keepMissing })
	for _, f := range files {
		p := &partition{position: position{key: f.key}}
		p.open(f)
		l.partitions = append(l.partitions, p)
	}
	if !slices.ContainsFunc(l.partitions, func(p *partition) bool { return p.file != nil }) {
		l.task.ReportPartitions() // The windows need not wait for a task without files.
	}
	return nil
}

// selectFiles returns the files that the task reads, and closes the others.
func (l *logs) selectFiles(files []*logFile) (picked []*logFile) {
	var skipped []string
	for _, f := range files {
		// A rotation that copies and truncates shows the same lines in two files for a while.
		isCopyOf := func(larger *logFile) bool { return bytes.HasPrefix(larger.head, f.head) }
		switch {
		case !l.owns(f.key) || l.follow && !f.hasKey():
			closeAll(f)
		case filepath.Ext(f.Name()) == ".gz" || slices.ContainsFunc(picked, isCopyOf):
			skipped = append(skipped, f.Name())
			if !slices.Contains(l.skipped, f.Name()) {
				l.task.Logger().Warn("skipping a file that is compressed, or a copy of another", "file", f.Name())
			}
			closeAll(f)
		default:
			picked = append(picked, f)
		}
	}
	l.skipped = skipped
	return picked
}

// Next emits one line from the file that is furthest behind in event time. That keeps the files level, so that few
// windows are open at once.
func (l *logs) Next(_ context.Context, out *topology.SpoutCollector) error {
	if l.follow && time.Since(l.scanned) >= scanInterval {
		if err := l.scan(); err != nil {
			return err
		}
	}
	slices.SortFunc(l.partitions, func(a, b *partition) int { return a.maxTime.Compare(b.maxTime) })
	for _, p := range l.partitions {
		if p.file == nil || p.atEnd {
			continue
		}
		out.SetReached(l.progress())
		if err := p.next(l.follow, out); err != nil || !p.atEnd {
			return err
		}
	}
	out.SetReached(l.progress())
	if !l.follow {
		return topology.ErrEnd
	}
	for _, p := range l.partitions {
		p.atEnd = false
	}
	return nil
}

// progress returns the event time that the task has reached, from which its watermark follows. That is the time of
// the slowest file that is not idle, or the latest time if all are idle. The partitions must be sorted by maxTime.
func (l *logs) progress() (at time.Time) {
	for _, p := range l.partitions {
		idle := p.file == nil || p.atEnd && (!l.follow || l.idleTimeout > 0 && time.Since(p.idleSince) >= l.idleTimeout)
		at = p.maxTime
		if !idle {
			break
		}
	}
	return at
}

func (l *logs) Close() error {
	for _, p := range l.partitions {
		closeAll(p.file)
	}
	return nil
}
