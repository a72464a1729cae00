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
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/topology"
)

const (
	// transactionTimeout is the most that brokers allow by default. A topology that is down for longer loses its prepared transactions.
	transactionTimeout = 15 * time.Minute
	callTimeout        = time.Minute
	// slots is the number of transactional ids that a task uses in turn. One is open and one prepared,
	// and the third must stay as it is while its checkpoint is the one to go back to.
	slots = 3
)

// transactions writes each checkpoint's records in one. Their ids are gale-NAMESPACE-RUN-TASK-SLOT.
type transactions struct {
	producer
	task     *topology.Task
	run      int64
	refusals *refusals

	clients [slots]*kgo.Client
	// open is the slot that Write uses, and written says that it has begun a transaction there.
	open    int64
	written bool
	swept   bool
	// prepared is the transaction that its own client can still commit, in preparedSlot.
	prepared     topology.Value
	preparedSlot int64
}

func (t *transactions) prefix() string { return "gale-" + sink.Namespace(t.task) + "-" }

func (t *transactions) id(slot int64) string {
	return fmt.Sprintf("%s%d-%d-%d", t.prefix(), t.run, t.task.Index(), slot)
}

// Abort leaves the work to the first Begin. An id does not show its checkpoint,
// so only then is it sure that no task has a restored transaction left to commit.
func (t *transactions) Abort(_, through int64) error {
	t.run = through
	return nil
}

func (t *transactions) Begin(checkpoint int64) error {
	t.open, t.written = checkpoint%slots, false
	if t.swept || t.task.Index() > 0 {
		return nil
	}
	t.swept = true
	return t.abortEarlierRuns()
}

func (t *transactions) abortEarlierRuns() error {
	ctx, cancel := context.WithTimeout(t.task.Context(), callTimeout)
	defer cancel()
	listed, err := kadm.NewClient(t.client).ListTransactions(ctx, nil, []string{"Ongoing"})
	if err != nil {
		return fmt.Errorf("cannot list open transactions, which takes Kafka 3.0: %w", err)
	}
	for id := range listed {
		var run int64
		rest, ours := strings.CutPrefix(id, t.prefix())
		if _, err := fmt.Sscanf(rest, "%d-", &run); !ours || err != nil || run >= t.run {
			continue
		}
		// A new producer of an id ends what the old one has left open.
		client, err := t.transactor(id)
		if err != nil {
			return err
		}
		_, _, err = client.ProducerID(ctx)
		if client.Close(); err != nil {
			return fmt.Errorf("cannot abort the transaction %s: %w", id, err)
		}
	}
	return nil
}

func (t *transactions) transactor(id string) (*kgo.Client, error) {
	return t.Sink.producer(t.task, kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout))
}

func (t *transactions) Encode(in topology.Tuple) (r *kgo.Record, bytes int, err error) {
	if r, bytes, err = t.producer.Encode(in); err == nil {
		err = t.refusals.check(r)
	}
	return r, bytes, err
}

func (t *transactions) Write(ctx context.Context, records []*kgo.Record, faults []error) (err error) {
	if t.clients[t.open] == nil {
		if t.clients[t.open], err = t.transactor(t.id(t.open)); err != nil {
			return sink.Fatal(err)
		}
	}
	client := t.clients[t.open]
	if !t.written {
		err = client.BeginTransaction()
		t.written = err == nil
	}
	for err == nil && len(records) > 0 {
		n := t.refusals.flushable(records)
		if err = cmp.Or(produce(ctx, client, records[:n], faults), cmp.Or(faults...)); slices.ContainsFunc(faults, blamesRecord) {
			err = errors.Join(err, t.refusals.search(ctx, client, records[:n]))
		}
		records = records[n:]
	}
	if err != nil {
		return sink.Fatal(fmt.Errorf("the transaction cannot go on: %w", err))
	}
	return nil
}

// Prepare returns a list of transactional id, producer id and epoch. Checkpoints keep that form.
func (t *transactions) Prepare() (topology.Value, error) {
	if !t.written {
		return topology.Value{}, nil
	}
	producerID, epoch, err := t.clients[t.open].ProducerID(t.task.Context())
	t.prepared = topology.List(topology.String(t.id(t.open)), topology.Int64(producerID), topology.Int(int(epoch)))
	t.preparedSlot, t.written = t.open, false
	return t.prepared, err
}

func (t *transactions) Commit(transaction topology.Value) error {
	ctx, cancel := context.WithTimeout(t.task.Context(), callTimeout)
	defer cancel()
	if transaction.Equal(t.prepared) {
		return t.clients[t.preparedSlot].EndTransaction(ctx, kgo.TryCommit)
	}
	// No client takes up another's transaction, but the request is simple.
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.Commit = transaction.Index(0).String(), true
	request.ProducerID, request.ProducerEpoch = transaction.Index(1).Int64(), int16(transaction.Index(2).Int())
	for {
		response, err := request.RequestWith(ctx, t.client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		switch {
		case errors.Is(err, kerr.ConcurrentTransactions) && pause.For(ctx, 100*time.Millisecond):
		case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch), errors.Is(err, kerr.InvalidTxnState), errors.Is(err, kerr.InvalidProducerIDMapping):
			t.task.ReportError(fmt.Errorf("the brokers no longer have the transaction %s open. After a start from a savepoint, it was committed long ago. "+
				"After an outage of over %v, they have aborted it, and gale replay brings its records back: %w", request.TransactionalID, transactionTimeout, err))
			return nil
		default:
			return err
		}
	}
}

// Close aborts the open transaction, which would hold back readers until it timed out.
func (t *transactions) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if client := t.clients[t.open]; t.written && client.AbortBufferedRecords(ctx) == nil {
		_ = client.EndTransaction(ctx, kgo.TryAbort) // The next run tries again.
	}
	for _, client := range t.clients {
		if client != nil {
			client.Close()
		}
	}
	return t.producer.Close()
}
