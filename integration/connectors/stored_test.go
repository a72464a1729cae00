package connectors

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"gopkg.in/yaml.v3"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/files"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/connector/mysql"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// sample returns what a connector has put in a checkpoint, with pairs of words replaced. Every release must open these, so never change one.
func sample(t *testing.T, name string, replace ...string) (content any) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "checkpoints", name))
	fixture.Check(t, err)
	// Unlike encoding/json, it keeps whole numbers whole.
	fixture.Check(t, yaml.Unmarshal([]byte(strings.NewReplacer(replace...).Replace(string(text))), &content))
	return content
}

type replayingSpout interface {
	topology.Spout
	topology.Opener
	topology.Replayer
	taskinfo.Source
	topology.CheckpointListener
	topology.Acker
	Close() error
}

type resumed struct {
	replayingSpout
	positions map[string]topology.Value
}

func (r resumed) Resume(map[string]topology.Value) error { return r.replayingSpout.Resume(r.positions) }

// resumeFrom makes the spout "in" start from a sample.
func resumeFrom(t *testing.T, top *topology.Topology, name string) {
	positions := map[string]topology.Value{}
	for partition, position := range sample(t, name).(map[string]any) {
		positions[partition] = topology.Value(shellwire.ValueOf(position))
	}
	c := (*blueprint.Blueprint)(top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 50)).Component("in")
	create := c.New
	c.New = func() any { return resumed{create().(replayingSpout), positions} }
}

type committingBolt interface {
	topology.Bolt
	topology.Opener
	topology.Committer
	Close() error
}

type restored struct {
	committingBolt
	transaction topology.Value
}

// Abort follows the commits of a restore. A second restore would repeat them.
func (r restored) Abort(after, through int64) error {
	return errors.Join(r.Commit(r.transaction), r.Commit(r.transaction), r.committingBolt.Abort(after, through))
}

// restore makes the bolt "store" start with a transaction to commit.
func restore(t *testing.T, transaction any, add func(*topology.Topology) *topology.BoltSpec) {
	t.Helper()
	r := storeNumbers(t, numbers{}, func(top *topology.Topology) *topology.BoltSpec {
		spec := add(top.ExactlyOnce())
		c := (*blueprint.Blueprint)(top).Component("store")
		create := c.New
		c.New = func() any { return restored{create().(committingBolt), topology.Value(shellwire.ValueOf(transaction))} }
		return spec
	})
	want(t, "errors", strings.Join(r.Errors, "\n"), "")
}

func TestStoredKafkaPositionsAndTransactionsOpen(t *testing.T) {
	b, address := fakeKafka(t, 50)
	b.admin = kadm.NewClient(b.client)
	cluster, top := kafka.Cluster{Brokers: []string{address}}, topology.New()
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: cluster, Topics: []string{"in"}, Group: "g"})
	resumeFrom(t, top, "kafka-positions.json")
	read := workertest.Run(t, top, workertest.Until(func() bool { return b.committed("g") == 50 })).Emitted("in")
	want(t, "records", len(read), 10)
	want(t, "the first", fmt.Sprint(read[0]), "[in 0 40 40 40]")

	writer, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.TransactionalID("gale-5f0c1d9be2a47c36-0-0-1"))
	fixture.Check(t, err)
	fixture.Check(t, writer.BeginTransaction())
	fixture.Check(t, writer.ProduceSync(t.Context(), &kgo.Record{Topic: "out", Value: []byte("prepared")}).FirstErr())
	producer, _, err := writer.ProducerID(t.Context())
	fixture.Check(t, err)
	writer.Close()
	restore(t, sample(t, "kafka-transaction.json", "PRODUCER", fmt.Sprint(producer)), func(top *topology.Topology) *topology.BoltSpec {
		return kafka.AddSink(top, "store", kafka.Sink{Cluster: cluster, Topic: "out"})
	})
	reader, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	fixture.Check(t, err)
	defer reader.Close()
	fixture.Until(t, "the record is committed", func() bool { return len(reader.PollFetches(nil).Records()) == 1 }) //nolint:staticcheck // Nil means not to wait.
}

func TestStoredFileTransactionsOpen(t *testing.T) {
	dir := t.TempDir()
	transaction := sample(t, "files-transaction.json", "DIR", dir)
	names := transaction.([]any)[1].([]any)
	for _, name := range names {
		fixture.WriteFile(t, filepath.Join(dir, "_staging", filepath.Base(name.(string))), name.(string))
	}
	restore(t, transaction, func(top *topology.Topology) *topology.BoltSpec {
		return files.AddSink(top, "store", files.Sink{Table: connector.Table{Dir: t.TempDir(), Columns: []string{"n bigint"}}})
	})
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(dir, name.(string)))
		fixture.Check(t, err)
		want(t, "the content", string(content), name.(string))
	}
}

// storedMySQL needs the table gale_staged.
func storedMySQL(t *testing.T, db *sql.DB, at mysql.Server) {
	execute(t, db, "CREATE TABLE `stored` (k VARCHAR(9) PRIMARY KEY, n BIGINT, f DOUBLE, b BOOL, raw BLOB, nothing INT)")
	batch, err := os.ReadFile("testdata/checkpoints/mysql-batch.msgpack")
	fixture.Check(t, err)
	_, err = db.Exec("INSERT INTO gale_staged (namespace, checkpoint, task, batch, content) VALUES ('5f0c1d9be2a47c36', 7, 1, 0, ?)", batch)
	fixture.Check(t, err)
	restore(t, sample(t, "mysql-transaction.json"), func(top *topology.Topology) *topology.BoltSpec {
		return mysql.AddSink(top, "store", mysql.Sink{Server: at, Table: "sums"})
	})
	want(t, "the row", ask(t, db, "SELECT CONCAT_WS(' ', k, n, f, b, HEX(raw), nothing IS NULL) FROM `stored`"), "风暴 1099511627781 2.5 1 00FF 1")
}
