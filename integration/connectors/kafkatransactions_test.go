package connectors

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// preparing shows a test each transaction of a sink, before its checkpoint goes on.
type preparing struct {
	committingBolt
	before func()
	after  func(transaction topology.Value)
}

func (p preparing) Flush(out *topology.Collector) error {
	return p.committingBolt.(topology.Flusher).Flush(out)
}

func (p preparing) Prepare() (topology.Value, error) {
	p.before()
	transaction, err := p.committingBolt.Prepare()
	if err == nil && !transaction.IsNull() {
		p.after(transaction)
	}
	return transaction, err
}

func watchPrepares(top *topology.Topology, before func(), after func(topology.Value)) *topology.Topology {
	c := (*blueprint.Blueprint)(top.ExactlyOnce()).Component("store")
	create := c.New
	c.New = func() any { return preparing{create().(committingBolt), before, after} }
	return top
}

func (b broker) openTransactions() []string {
	listed, err := b.admin.ListTransactions(b.t.Context(), nil, []string{"Ongoing"})
	fixture.Check(b.t, err)
	return listed.TransactionalIDs()
}

// startFromRunning restores an old transaction elsewhere, while the running topology has a later one open under the same id.
func (b broker) startFromRunning() {
	b.create("running", 1, nil)
	s := kafka.Sink{Cluster: plainKafka, Topic: "running", Value: "n"}
	add := func(top *topology.Topology) *topology.BoltSpec { return kafka.AddSink(top, "store", s) }
	top := topology.New().Set("topology.state.checkpoint.interval.ms", 100)
	top.Spout("numbers", func() topology.Spout { return &numbers{end: 1 << 30} }).Emits("n", "text").MaxRate(200)
	add(top).From("numbers", topology.Shuffle())
	var first topology.Value
	reused, done := make(chan struct{}), make(chan struct{})
	watchPrepares(top, func() {}, func(transaction topology.Value) {
		if first.IsNull() {
			first = transaction
		} else if transaction.Index(0).Equal(first.Index(0)) {
			select {
			case reused <- struct{}{}:
				<-done
			case <-done:
			}
		}
	})
	during(b.t, top, func() {
		defer close(done)
		<-reused
		restore(b.t, []any{first.Index(0).String(), first.Index(1).Int64(), first.Index(2).Int64(), first.Index(3).Int64()}, add)
		want(b.t, "the open transactions", fmt.Sprint(b.openTransactions()), fmt.Sprint([]topology.Value{first.Index(0)}))
	})
}

func (b broker) transactionTimesOut() {
	b.create("timeout", 1, nil)
	declare := func(timeout time.Duration) *topology.Topology {
		top := numbers{end: 100}.addTo(topology.New().ExactlyOnce())
		kafka.AddSink(top, "store", kafka.Sink{Cluster: plainKafka, Topic: "timeout", Value: "n", TransactionTimeout: timeout}).From("numbers", topology.Shuffle())
		return top
	}
	for why, top := range map[string]*topology.Topology{
		"lower one of those":                 declare(0).Set("topology.state.checkpoint.interval.ms", 16*60_000),
		"above the brokers' transaction.max": declare(time.Hour),
	} {
		log := &logWatcher{TB: b.t, pattern: regexp.MustCompile(why)}
		workertest.Run(log, top, workertest.AllowCrashes(), workertest.Timeout(runTimeout), workertest.Until(log.matched.Load))
	}

	// Another producer of the id has the brokers abort the transaction, as a time-out does.
	var aborted atomic.Bool
	r := workertest.Run(b.t, watchPrepares(declare(0), func() {
		for _, id := range b.openTransactions() {
			if !aborted.Swap(true) {
				b.transactor(id)
			}
		}
	}, func(topology.Value) {}), workertest.AllowCrashes(), workertest.Timeout(runTimeout))
	wantMatch(b.t, strings.Join(r.Errors, "\n"), "have aborted the transaction")
	written := b.recordCounter("timeout")
	b.Until("all are committed", func() bool { return len(written()) == 100 })
}

func (b broker) transactor(id string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.TransactionalID(id), kgo.TransactionTimeout(15*time.Minute))
	fixture.Check(b.t, err)
	b.t.Cleanup(client.Close)
	_, _, err = client.ProducerID(b.t.Context())
	fixture.Check(b.t, err)
	return client
}

// startFromKilled leaves a transaction open as a dead worker would. Readers must not wait for its time-out.
func (b broker) startFromKilled(gale string) {
	t, dir := b.t, b.t.TempDir()
	b.create("killed-in", 1, nil)
	b.create("killed-out", 1, nil)
	b.put("killed-in", 0, 10, number)
	dev := fixture.Start(t, "gale dev", exec.Command(gale, "dev", "--dir", t.TempDir()))
	defer dev.Kill()
	dev.UntilPrinted("Nimbus is ready")
	example, err := os.ReadFile(filepath.Join(fixture.Root(t), "examples", "connectors", "copy.yaml"))
	fixture.Check(t, err)
	flux := fixture.WriteFile(t, filepath.Join(dir, "copy.yaml"), "config: {gale.exactly.once: true}\n"+
		strings.NewReplacer("[words]", "[killed-in]", "topic: copied", "topic: killed-out").Replace(string(example)))
	listed := func() (ids []string) {
		all, err := b.admin.ListTransactions(t.Context(), nil, nil)
		fixture.Check(t, err)
		return all.TransactionalIDs()
	}
	before := strings.Join(listed(), " ")
	fixture.Run(t, galeCommand(t, gale, "submit", flux, "first"))
	written := b.recordCounter("killed-out")
	b.Until("the first copies", func() bool { return len(written()) == 10 })
	savepoint := regexp.MustCompile(`\S*savepoints/\S+`).FindString(fixture.Run(t, galeCommand(t, gale, "savepoint", "first", "--stop")))
	for _, id := range listed() {
		if !strings.Contains(before, id) {
			dead := b.transactor(id)
			fixture.Check(t, dead.BeginTransaction())
			fixture.Check(t, dead.ProduceSync(t.Context(), &kgo.Record{Topic: "killed-out", Value: []byte("abandoned")}).FirstErr())
		}
	}
	want(t, "a transaction is open", len(b.openTransactions()) > 0, true)
	b.put("killed-in", 10, 20, number)
	b.Until("the first is gone", func() bool { return !strings.Contains(fixture.Run(t, galeCommand(t, gale, "list")), "first") })
	fixture.Run(t, galeCommand(t, gale, "submit", "--from", savepoint, flux, "second"))
	b.Until("the second copies", func() bool { return written()["19"] == 1 })
	want(t, "records", len(written()), 20)
}
