// Package filesink is the sink that the connectors files and hdfs share. It writes a partitioned table of JSON-lines or
// Parquet files to any [FileSystem].
//
// Start with filesink.go, which stages and commits the files. layout.go has the table's directories and its Hive
// statement, columns.go converts values, and json.go and parquet.go encode the files.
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

// FileSystem is where a table is stored. It must be safe for concurrent use, because the writer's goroutine and the
// task's both call it. An error for a missing file must match [fs.ErrNotExist].
type FileSystem interface {
	// Location returns the URI of a directory, for the LOCATION clause of Hive's statement.
	Location(dir string) string
	// Write and Rename create any missing directories, replace an existing file, and return once the result is durable.
	Write(path string, content []byte) error
	Rename(from, to string) error
	List(dir string) (names []string, _ error)
	Remove(path string) error
	Close() error
}

// Readers of a table ignore the names that begin with an underscore.
const (
	stagingDir    = "_staging"
	replacedDir   = "_replaced"
	statementFile = "_create_table.sql"
	// int96File is an empty file. It marks a table whose Parquet timestamps are int96.
	int96File = "_int96_timestamps"
)

// maxRows limits the number of tuples in a batch, however small they are.
const maxRows = 1 << 20

// Add adds a sink bolt, each of whose tasks calls open. invalid is an error in the file system's own settings, or nil.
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

// Two-phase commit with renames
//
// Each batch becomes one file for each partition, named part-BOLT-NAMESPACE-CHECKPOINT-TASK-RANDOM. The file is written
// to the staging directory, which readers ignore, and is then renamed into its partition. Without exactly once, the
// rename follows at once, before the tuples are acked. With exactly once, it waits for the checkpoint.
//
// Invariants:
//
//  1. Readers never see a partial file, because the rename is atomic.
//  2. With exactly once, a file is renamed only if a complete checkpoint lists it.
//  3. A staged file's name shows its namespace and its checkpoint, so it can be cleaned up with no other record of it.
//
// Steps:
//
//  1. Write stages a file durably, and adds it to stagedFiles. A retry uses a new random name, so the remains of a
//     failed attempt are never listed.
//  2. Prepare returns the table's directory and the list, which the checkpoint stores. The files are already durable.
//  3. Commit renames each file. It is idempotent: a file that is no longer staged should be in its partition. If it is
//     not there either, Commit reports that and continues, since a compaction may have merged it.
//  4. After a restore, Abort removes the staged files of the checkpoints that did not complete.
//
// Each rename is atomic, but a commit as a whole is not, so a reader may see some of a checkpoint's files before others.
//
// Writing into the partition and deleting the files after a rollback would not do. Readers would meanwhile see rows
// that are later written again, and half-written files after a crash.

// writer is the sink's store, with and without exactly once.
type writer struct {
	layout
	task   *topology.Task
	system FileSystem
	// boltPrefix begins the names of this bolt's files. It depends only on the bolt's id, so a replay can find the
	// files of other topologies.
	boltPrefix string
	// transactional is set if staged files wait for their checkpoint.
	transactional bool
	replays       bool
	from, to      time.Time

	initialized bool
	checkpoint  int64
	// stagedFiles lists the files of the open checkpoint, by their paths relative to the table's directory.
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

// initTable writes the table's own files, before this instance writes its first rows. Without exactly once, it also
// removes the staged files that an earlier instance of this task has left.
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

// chooseTimestamps defaults to the form of timestamps that the table already has. DuckDB reads int96 as local time and
// the other forms as UTC, so in a table with both it shifts some rows by the session's time zone.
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

// writeTableFile writes one of the table's own files. It goes through a rename, because other tasks may write the same
// file at the same time.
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
		_ = w.system.Remove(w.stagingPath(file)) // If the file stays, readers do not see it.
		return err
	}
	w.reportLossyValues(rows)
	return nil
}

// reportLossyValues reports the values that were changed when they were written, and adds them to a metric.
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

// publish renames a staged file into its partition. In a replay, it first moves the files that this bolt has written to
// that partition in other topologies to replacedDir.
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

// ignoreNotExist ignores the error for a missing file, which an earlier attempt or another task has already moved or
// removed.
func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// removeStaged removes those of this bolt's staged files for which the function returns true.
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

// Prepare returns a list of the table's directory and a list of the files' paths. Checkpoints store this value, so its
// form must not change.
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

// checkPublished reports an error if a file that is no longer staged is not in the table either. The file may have been
// merged with others since it was committed, so the topology continues.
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
