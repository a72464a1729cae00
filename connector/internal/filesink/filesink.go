// Package filesink is the bolt that writes a table to any file system.
package filesink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// FileSystem is a file system. Two goroutines call it. A missing file is an [fs.ErrNotExist].
type FileSystem interface {
	// Location is a folder as Hive names it.
	Location(dir string) string
	// Write and Rename make the folders that they need, replace a file that is there, and return when the result is durable.
	Write(path string, content []byte) error
	Rename(from, to string) error
	List(dir string) (names []string, _ error)
	Remove(path string) error
	Close() error
}

// Readers of a table pass over names that begin with an underscore.
const (
	stagingDir    = "_staging"
	replacedDir   = "_replaced"
	statementFile = "_create_table.sql"
	// int96File is empty. It marks a table that has that form of timestamps.
	int96File = "_int96_timestamps"
)

// maxRows bounds the tuples that wait for one file, however small they are.
const maxRows = 1 << 20

// Add adds a bolt, whose tasks each open a file system. invalid is what is wrong with that one's own settings.
func Add(t *topology.Topology, id string, table connector.Table, invalid error, open func(*topology.Task) (FileSystem, error)) *topology.BoltSpec {
	l, err := layoutOf(table)
	o := sink.Options{Linger: cmp.Or(table.RollAfter, 10*time.Second), Invalid: cmp.Or(invalid, err)}
	o.BatchSize, o.BatchBytes = maxRows, cmp.Or(table.RollBytes, 64<<20)
	for _, c := range l.columns {
		o.Reads = append(o.Reads, c.name)
	}
	return sink.Add(t, id, o, func(task *topology.Task) (_ sink.Store[row], err error) {
		w := &writer{layout: l, task: task, transactional: sink.ExactlyOnce(task), boltPrefix: "part-" + sink.Digest(task.Component())[:8] + "-"}
		w.from, w.to, w.replays = connector.ReplayPeriod(task)
		if w.replays && (!l.isPartitionStart(w.from) || !l.isPartitionStart(w.to)) {
			return nil, fmt.Errorf("a replay replaces whole partitions of %s, so its period must begin and end where they do", l.dir)
		}
		w.system, err = open(task)
		return w, err
	})
}

type row struct {
	at     time.Time
	values []topology.Value
}

// writer names a file part-BOLT-NAMESPACE-CHECKPOINT-TASK-RANDOM. It is written to the staging folder, and then renamed.
type writer struct {
	layout
	task   *topology.Task
	system FileSystem
	// boltPrefix begins the names of this bolt's files, in any topology.
	boltPrefix string
	// transactional says that files wait for their checkpoint.
	transactional bool
	replays       bool
	from, to      time.Time

	initialized bool
	checkpoint  int64
	// stagedFiles lists the files of the open checkpoint, by their paths in the table.
	stagedFiles []topology.Value
}

func (w *writer) prefix() string { return w.boltPrefix + sink.Namespace(w.task) + "-" }

func (w *writer) Encode(in topology.Tuple) (r row, bytes int, err error) {
	r.at = in.Time()
	if r.at.IsZero() {
		r.at = time.Now()
	}
	if w.replays && (r.at.Before(w.from) || !r.at.Before(w.to)) {
		return r, 0, fmt.Errorf("its time, %v, is outside the period of the replay", r.at)
	}
	r.values = make([]topology.Value, len(w.columns))
	for i, c := range w.columns {
		r.values[i], err = w.fit(c, in.Field(c.name))
		if err != nil {
			return r, 0, err
		}
		bytes += r.values[i].Size()
	}
	return r, bytes, nil
}

func (w *writer) Write(_ context.Context, rows []row, rowErrs []error) error {
	if err := w.initTable(); err != nil {
		return err
	}
	partitions, byPartition := make([]string, len(rows)), map[string][]row{}
	for i, r := range rows {
		partitions[i] = w.partitionDir(r.at)
		byPartition[partitions[i]] = append(byPartition[partitions[i]], r)
	}
	failed := map[string]error{}
	for partition, rows := range byPartition {
		failed[partition] = w.writeFile(partition, rows)
	}
	for i, partition := range partitions {
		rowErrs[i] = failed[partition]
	}
	return nil
}

// initTable runs before an instance's first file.
func (w *writer) initTable() error {
	if w.initialized {
		return nil
	}
	err := w.chooseTimestamps()
	if err == nil {
		err = w.writeTableFile(statementFile, w.createTable(w.system.Location(w.dir)))
	}
	if err == nil && !w.transactional {
		err = w.removeStaged(func(_ int64, task int) bool { return task == w.task.Index() })
	}
	w.initialized = err == nil
	return err
}

// chooseTimestamps keeps to the form that the table has. DuckDB takes one form for local time
// and the other for UTC, and in a table with both it shifts some rows by the session's zone.
func (w *writer) chooseTimestamps() error {
	if w.format != "parquet" {
		return nil
	}
	names, err := w.system.List(w.dir)
	if err = ignoreNotExist(err); err != nil {
		return err
	}
	marked := slices.Contains(names, int96File)
	if !marked && slices.Contains(names, statementFile) {
		w.timestamps = cmp.Or(w.timestamps, millis)
	}
	w.timestamps = cmp.Or(w.timestamps, int96)
	if w.timestamps == int96 && !marked {
		return w.writeTableFile(int96File, "")
	}
	return nil
}

// writeTableFile writes one of the table's own files, which other tasks may write at the same time.
func (w *writer) writeTableFile(name, content string) error {
	staged := w.stagingPath(fmt.Sprintf("%s0-%d-statement", w.prefix(), w.task.Index()))
	if err := w.system.Write(staged, []byte(content)); err != nil {
		return err
	}
	return w.system.Rename(staged, path.Join(w.dir, name))
}

func (w *writer) stagingPath(file string) string {
	return path.Join(w.dir, stagingDir, path.Base(file))
}

func (w *writer) writeFile(partition string, rows []row) error {
	content, err := w.encode(rows)
	if err != nil {
		return err
	}
	file := path.Join(partition, fmt.Sprintf("%s%d-%d-%s.%s", w.prefix(), w.checkpoint, w.task.Index(), strings.ToLower(rand.Text()[:10]), w.format))
	if err = w.system.Write(w.stagingPath(file), content); err == nil && w.transactional {
		w.stagedFiles = append(w.stagedFiles, topology.String(file))
	} else if err == nil {
		err = w.publish(file)
	}
	if err != nil {
		_ = w.system.Remove(w.stagingPath(file)) // If it stays, no reader sees it.
		return err
	}
	w.reportLossyValues(rows)
	return nil
}

// reportLossyValues tells of the values that a file does not have as they came.
func (w *writer) reportLossyValues(rows []row) {
	for i, c := range w.columns {
		var changed float64
		for _, r := range rows {
			if w.isLossy(c, r.values[i]) {
				changed++
			}
		}
		switch {
		case changed == 0:
		case c.kind == "string":
			w.task.Metric("replaced").Add(changed)
			w.task.ReportError(fmt.Errorf("%.0f values of the string column %q are no UTF-8, and have U+FFFD for each invalid byte; "+
				"make the column binary to keep the bytes, or convert the text before the sink", changed, c.name))
		default:
			w.task.Metric("truncated").Add(changed)
			w.task.ReportError(fmt.Errorf("%.0f values of the timestamp column %q have lost their digits below %s; "+
				"round them before the sink, or set parquet_timestamps to micros or int96", changed, c.name, w.timestamps))
		}
	}
}

// publish sets aside, in a replay, what this bolt has written to the partition in other topologies.
func (w *writer) publish(file string) error {
	if w.replays {
		partition := path.Dir(file)
		names, err := w.system.List(path.Join(w.dir, partition))
		for _, name := range names {
			if err == nil && strings.HasPrefix(name, w.boltPrefix) && !strings.HasPrefix(name, w.prefix()) {
				err = ignoreNotExist(w.system.Rename(path.Join(w.dir, partition, name), path.Join(w.dir, replacedDir, strings.ReplaceAll(path.Join(partition, name), "/", "_"))))
			}
		}
		if err = ignoreNotExist(err); err != nil {
			return err
		}
	}
	return w.system.Rename(w.stagingPath(file), path.Join(w.dir, file))
}

// ignoreNotExist forgives what an earlier attempt, or another task, has done already.
func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// removeStaged removes some of this bolt's staged files.
func (w *writer) removeStaged(which func(checkpoint int64, task int) bool) error {
	names, err := w.system.List(path.Join(w.dir, stagingDir))
	for _, name := range names {
		var checkpoint int64
		var task int
		rest, ours := strings.CutPrefix(name, w.prefix())
		if n, _ := fmt.Sscanf(rest, "%d-%d-", &checkpoint, &task); ours && n == 2 && which(checkpoint, task) {
			err = errors.Join(err, ignoreNotExist(w.system.Remove(w.stagingPath(name))))
		}
	}
	return ignoreNotExist(err)
}

func (w *writer) Begin(checkpoint int64) error {
	w.checkpoint, w.stagedFiles = checkpoint, nil
	return nil
}

// Prepare returns the table's folder, and then the paths in it. Checkpoints keep that form.
func (w *writer) Prepare() (topology.Value, error) {
	if len(w.stagedFiles) == 0 {
		return topology.Value{}, nil
	}
	return topology.List(topology.String(w.dir), topology.List(w.stagedFiles...)), nil
}

func (w *writer) Commit(transaction topology.Value) error {
	committer := writer{layout: layout{dir: transaction.Index(0).String()}, task: w.task, system: w.system, boltPrefix: w.boltPrefix, replays: w.replays}
	for file := range transaction.Index(1).Items() {
		err := committer.publish(file.String())
		if errors.Is(err, fs.ErrNotExist) {
			err = committer.checkPublished(file.String())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkPublished reports a file that is neither staged nor in the table. It may have been merged
// with others since its commit, so the topology goes on.
func (w *writer) checkPublished(file string) error {
	names, err := w.system.List(path.Join(w.dir, path.Dir(file)))
	if err = ignoreNotExist(err); err == nil && !slices.Contains(names, path.Base(file)) {
		w.task.ReportError(fmt.Errorf("%s is neither in %s nor in the table. Unless it was committed and has been moved since, "+
			"its rows are lost, and gale replay brings them back; do not clean that folder", path.Join(w.dir, file), stagingDir))
	}
	return err
}

func (w *writer) Abort(after, through int64) error {
	return w.removeStaged(func(checkpoint int64, _ int) bool { return after < checkpoint && checkpoint <= through })
}

func (w *writer) Close() error { return w.system.Close() }
