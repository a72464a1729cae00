package kafka

import (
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

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/topology"
)

// ongoing is the brokers' name for the state of an open transaction.
const ongoing = "Ongoing"

// preparedTransaction identifies a transaction that waits for its commit. A checkpoint stores it as a list of these
// fields.
type preparedTransaction struct {
	id            string
	producerID    int64
	producerEpoch int16
	// startMillis is when the transaction began, by the brokers' clock. Before Kafka 4, a producer keeps its epoch from
	// one transaction to the next, so only this time distinguishes them. It is 0 in a checkpoint of gale's first
	// release.
	startMillis int64
}

func (p preparedTransaction) value() topology.Value {
	return topology.List(topology.String(p.id), topology.Int64(p.producerID), topology.Int(int(p.producerEpoch)), topology.Int64(p.startMillis))
}

func parsePrepared(v topology.Value) preparedTransaction {
	p := preparedTransaction{id: v.Index(0).String(), producerID: v.Index(1).Int64(), producerEpoch: int16(v.Index(2).Int())}
	if v.Len() > 3 {
		p.startMillis = v.Index(3).Int64()
	}
	return p
}

// describe returns the latest transaction of the transactional id. Its state is empty if the brokers no longer know the
// id.
func (p preparedTransaction) describe(ctx context.Context, client *kgo.Client) (kadm.DescribedTransaction, error) {
	described, err := kadm.NewClient(client).DescribeTransactions(ctx, p.id)
	if err == nil {
		err = described[p.id].Err
	}
	if errors.Is(err, kerr.TransactionalIDNotFound) {
		return kadm.DescribedTransaction{}, nil
	} else if err != nil {
		return kadm.DescribedTransaction{}, fmt.Errorf("cannot look at the transaction %s: %w", p.id, err)
	}
	return described[p.id], nil
}

var errNotOpen = errors.New("the transaction is neither open nor known to be committed")

// commit commits a transaction whose producer no longer exists. It does not touch a later transaction of the same id,
// which may belong to a topology that is still running.
func (p preparedTransaction) commit(ctx context.Context, client *kgo.Client) error {
	if p.startMillis == 0 {
		return p.sendCommit(ctx, client)
	}
	switch latest, err := p.describe(ctx, client); {
	case err != nil:
		return err
	case strings.HasSuffix(latest.State, "Commit"), latest.StartTimestamp > 0 && latest.StartTimestamp != p.startMillis:
		return nil // An id is used again only after its transaction was committed.
	case latest.State != ongoing:
		return errNotOpen
	}
	return p.sendCommit(ctx, client)
}

// sendCommit sends the EndTxn request directly, because a client cannot take over another client's transaction.
func (p preparedTransaction) sendCommit(ctx context.Context, client *kgo.Client) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID = p.id
	request.ProducerID = p.producerID
	request.ProducerEpoch = p.producerEpoch
	request.Commit = true
	for {
		response, err := request.RequestWith(ctx, client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		is := func(target error) bool { return errors.Is(err, target) }
		if slices.ContainsFunc([]error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping}, is) {
			return errNotOpen
		} else if !is(kerr.ConcurrentTransactions) || !backoff.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
