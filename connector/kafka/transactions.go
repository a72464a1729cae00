package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/topology"
)

const (
	callTimeout = time.Minute
	// slots is the number of transactional ids that a task uses in rotation. See invariant 2 below.
	slots = 3
)

// Two-phase commit with Kafka transactions
//
// Each task writes the records of one checkpoint in one Kafka transaction. Kafka has no prepare step, so a prepared
// transaction is simply one that is flushed and still open. Its transactional id is gale-NAMESPACE-RUN-TASK-SLOT. RUN
// is the argument "through" of Abort, which rises with each restart or rollback, and SLOT is the checkpoint's number
// modulo slots.
//
// Invariants:
//
//  1. A transaction is committed only after its checkpoint is complete.
//  2. An id is not used again while its last transaction belongs to the checkpoint that a rollback would restore. That
//     takes three ids: while checkpoint n is prepared and n+1 is being written, n-1 is still the one to restore.
//  3. No producer is created for the id of an earlier run until all restored transactions are committed, because
//     creating a producer aborts the open transaction of its id.
//
// Steps:
//
//  1. Begin selects the slot. The first Write begins the transaction, so an idle task has none. Any error in Write is
//     fatal, because a transaction that has lost a record cannot be repaired.
//  2. Prepare asks the brokers whether the transaction is still open, and returns its id, producer id, producer epoch
//     and start time for the checkpoint. It fails if four fifths of the timeout are used up, since the commit could
//     then come too late.
//  3. Commit ends the transaction through its own client. After a restore that client is gone, and Commit sends the
//     EndTxn request with the saved values (prepared.go).
//  4. After a restore, the first Begin of task 0 aborts the open transactions of earlier runs. They would otherwise
//     block read_committed consumers until they time out.
//
// One id for each task would not do. An id has only one open transaction, so the task could not write between Prepare
// and Commit, and its producer would abort the prepared transaction after a restart.
//
// Kafka cannot promise that a prepared transaction will commit: the brokers abort it after transaction_timeout. If the
// topology is down for longer, Commit reports the possible loss and lets the topology continue.

// transactionalProducer is the sink's store in an exactly-once topology.
type transactionalProducer struct {
	producer
	task     *topology.Task
	run      int64
	rejected *rejectedRecords

	clients [slots]*kgo.Client
	// openSlot is the slot that Write uses. inTransaction is set once Write has begun a transaction in it.
	openSlot           int64
	inTransaction      bool
	begunAt            time.Time
	abortedEarlierRuns bool
	// prepared is the last transaction that this instance has prepared. The client in preparedSlot can commit it.
	prepared     topology.Value
	preparedSlot int64
}

// checkTransactionTimeout fails if a transaction could time out before its checkpoint is complete.
func (s Sink) checkTransactionTimeout(task *topology.Task) error {
	interval := conf.CheckpointIntervalMillis.Duration(task.Conf())
	timeout := conf.CheckpointTimeoutSecs.Duration(task.Conf())
	if !sink.ExactlyOnce(task) || interval+timeout <= s.TransactionTimeout {
		return nil
	}
	return fmt.Errorf("brokers abort a transaction after %v, but a checkpoint may take %v (%s) and then %v (%s), so records would be lost; "+
		"lower one of those, or raise transaction_timeout and the brokers' transaction.max.timeout.ms",
		s.TransactionTimeout, interval, conf.CheckpointIntervalMillis.Name, timeout, conf.CheckpointTimeoutSecs.Name)
}

func prefixOf(namespace string) string { return "gale-" + namespace + "-" }

func (t *transactionalProducer) prefix() string { return prefixOf(sink.Namespace(t.task)) }

func (t *transactionalProducer) id(slot int64) string {
	return fmt.Sprintf("%s%d-%d-%d", t.prefix(), t.run, t.task.Index(), slot)
}

// Abort only records the run, and leaves the aborting to the first Begin. A transactional id does not show its
// checkpoint, and other tasks may still have to commit their restored transactions. By the first Begin, all have done
// so.
func (t *transactionalProducer) Abort(_, through int64) error {
	t.run = through
	return nil
}

func (t *transactionalProducer) Begin(checkpoint int64) error {
	t.openSlot, t.inTransaction = checkpoint%slots, false
	if t.abortedEarlierRuns || t.task.Index() > 0 {
		return nil
	}
	t.abortedEarlierRuns = true
	return t.abortEarlierRuns()
}

func (t *transactionalProducer) abortEarlierRuns() error {
	ctx, cancel := context.WithTimeout(t.task.Context(), callTimeout)
	defer cancel()
	listed, err := kadm.NewClient(t.client).ListTransactions(ctx, nil, []string{ongoing})
	if err != nil {
		return fmt.Errorf("cannot list open transactions, which takes Kafka 3.0: %w", err)
	}
	for id := range listed {
		if !t.isAbandoned(id) {
			continue
		}
		// Initializing a new producer for an id aborts the transaction that the old one has left open.
		client, err := t.newTransactionalClient(id)
		if err != nil {
			return err
		}
		_, _, err = client.ProducerID(ctx)
		client.Close()
		if err != nil {
			return fmt.Errorf("cannot abort the transaction %s: %w", id, err)
		}
	}
	return nil
}

// isAbandoned reports whether an id belongs to an earlier run, or to the killed topology that this one has started
// from.
func (t *transactionalProducer) isAbandoned(id string) bool {
	if origin, stopped := sink.StoppedNamespace(t.task); stopped && strings.HasPrefix(id, prefixOf(origin)) {
		return true
	}
	var run int64
	rest, ours := strings.CutPrefix(id, t.prefix())
	_, err := fmt.Sscanf(rest, "%d-", &run)
	return ours && err == nil && run < t.run
}

func (t *transactionalProducer) newTransactionalClient(id string) (*kgo.Client, error) {
	return t.newProducerClient(t.task, kgo.TransactionalID(id), kgo.TransactionTimeout(t.TransactionTimeout))
}

func (t *transactionalProducer) Encode(in topology.Tuple) (r *kgo.Record, bytes int, err error) {
	r, bytes, err = t.producer.Encode(in)
	if err == nil {
		err = t.rejected.check(r)
	}
	return r, bytes, err
}

func (t *transactionalProducer) Write(ctx context.Context, records []*kgo.Record, rowErrs []error) (err error) {
	if t.clients[t.openSlot] == nil {
		t.clients[t.openSlot], err = t.newTransactionalClient(t.id(t.openSlot))
		if err != nil {
			return sink.Fatal(err)
		}
	}
	client := t.clients[t.openSlot]
	if !t.inTransaction {
		err = client.BeginTransaction()
		t.inTransaction, t.begunAt = err == nil, time.Now()
	}
	for err == nil && len(records) > 0 {
		n := t.rejected.flushCount(records)
		if err = cmp.Or(produce(ctx, client, records[:n], rowErrs), cmp.Or(rowErrs...)); slices.ContainsFunc(rowErrs, isRecordError) {
			err = errors.Join(err, t.rejected.bisect(ctx, client, records[:n]))
		}
		records = records[n:]
	}
	if errors.Is(err, kerr.InvalidTransactionTimeout) {
		err = fmt.Errorf("transaction_timeout, %v, is above the brokers' transaction.max.timeout.ms; lower the one or raise the other: %w", t.TransactionTimeout, err)
	}
	if err != nil {
		return sink.Fatal(fmt.Errorf("the transaction cannot go on: %w", err))
	}
	return nil
}

// Prepare returns a preparedTransaction as a value. It fails if the brokers have aborted the transaction, or soon will.
func (t *transactionalProducer) Prepare() (topology.Value, error) {
	if !t.inTransaction {
		return topology.Value{}, nil
	}
	if age := time.Since(t.begunAt); age > t.TransactionTimeout*4/5 {
		return topology.Value{}, fmt.Errorf("the checkpoint has come %v after the transaction's first record, too late for a transaction_timeout of %v", age.Round(time.Second), t.TransactionTimeout)
	}
	ctx, cancel := context.WithTimeout(t.task.Context(), callTimeout)
	defer cancel()
	producerID, producerEpoch, err := t.clients[t.openSlot].ProducerID(ctx)
	if err != nil {
		return topology.Value{}, err
	}
	p := preparedTransaction{id: t.id(t.openSlot), producerID: producerID, producerEpoch: producerEpoch}
	state, err := p.describe(ctx, t.client)
	if err != nil {
		return topology.Value{}, err
	} else if state.State != ongoing || state.ProducerEpoch != producerEpoch {
		return topology.Value{}, fmt.Errorf("the brokers have aborted the transaction %s", p.id)
	}
	p.startMillis = state.StartTimestamp
	t.prepared, t.preparedSlot = p.value(), t.openSlot
	t.inTransaction = false
	return t.prepared, nil
}

func (t *transactionalProducer) Commit(transaction topology.Value) error {
	ctx, cancel := context.WithTimeout(t.task.Context(), callTimeout)
	defer cancel()
	if transaction.Equal(t.prepared) {
		return t.clients[t.preparedSlot].EndTransaction(ctx, kgo.TryCommit)
	}
	p := parsePrepared(transaction)
	err := p.commit(ctx, t.client)
	if errors.Is(err, errNotOpen) {
		t.task.ReportError(fmt.Errorf("the brokers no longer have the transaction %s open. After a start from an old checkpoint, it was committed long ago. "+
			"After an outage of over %v, they have aborted it, and gale replay brings its records back", p.id, t.TransactionTimeout))
		return nil
	}
	return err
}

// Close aborts the open transaction, which would otherwise block readers until it timed out. A prepared transaction
// stays open, because its checkpoint may be complete.
func (t *transactionalProducer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if client := t.clients[t.openSlot]; t.inTransaction && client.AbortBufferedRecords(ctx) == nil {
		_ = client.EndTransaction(ctx, kgo.TryAbort) // The next run tries again.
	}
	for _, client := range t.clients {
		if client != nil {
			client.Close()
		}
	}
	return t.producer.Close()
}
