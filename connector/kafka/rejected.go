package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// Rejected records are forgotten after rejectedRecordTTL without a new one, because the topic may have been fixed.
	rejectedRecordTTL  = 10 * time.Minute
	maxRejectedRecords = 100_000
	// One bisection stops after finding maxRejectedPerBisection records, because each costs several more transactions.
	maxRejectedPerBisection = 100
)

// rejectedRecords remembers the records that the brokers have rejected, for all tasks of one sink in this worker. A
// rejected record aborts its transaction and causes a rollback. When the record is replayed, Encode must recognize it
// and divert it, or the topology would roll back for ever.
type rejectedRecords struct {
	mu      sync.Mutex
	records map[recordID]error
	// forgetAt is when records is emptied.
	forgetAt time.Time
	// maxFlushBytes limits how much is sent at once. It is 0 until a batch of valid records has been too large for the
	// topic.
	maxFlushBytes int
}

// recordID identifies a record by its content. It includes the timestamp only if that was rejected, because a tuple
// without an event time gets a new timestamp when it is replayed.
type recordID struct {
	content [sha256.Size]byte
	millis  int64
}

func idOf(r *kgo.Record) recordID {
	return recordID{content: sha256.Sum256(fmt.Appendf(nil, "%q %t %d %s%s", r.Headers, r.Key == nil, len(r.Key), r.Key, r.Value))}
}

func (f *rejectedRecords) add(r *kgo.Record, reason error) {
	id := idOf(r)
	if errors.Is(reason, kerr.InvalidTimestamp) {
		id.millis = r.Timestamp.UnixMilli()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.records == nil || len(f.records) >= maxRejectedRecords {
		f.records = map[recordID]error{}
	}
	f.records[id], f.forgetAt = reason, time.Now().Add(rejectedRecordTTL)
}

// check returns the error with which the brokers have rejected the record before, or nil.
func (f *rejectedRecords) check(r *kgo.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.records != nil && time.Now().After(f.forgetAt) {
		f.records = nil
	}
	if f.records == nil {
		return nil
	}
	id := idOf(r)
	return cmp.Or(f.records[id], f.records[recordID{id.content, r.Timestamp.UnixMilli()}])
}

func sizeOf(records ...*kgo.Record) (bytes int) {
	// recordOverhead is about what a record's length, timestamp and offset take in a batch.
	const recordOverhead = 16
	for _, r := range records {
		bytes += contentBytes(r) + recordOverhead
	}
	return bytes
}

// flushCount returns how many of the records may be sent together.
func (f *rejectedRecords) flushCount(records []*kgo.Record) int {
	f.mu.Lock()
	room := f.maxFlushBytes
	f.mu.Unlock()
	if room == 0 {
		return len(records)
	}
	for i, r := range records {
		room -= sizeOf(r)
		if room < 0 {
			return max(i, 1)
		}
	}
	return len(records)
}

// bisect finds and remembers the bad records of a rejected batch. It sends halves of the batch in transactions that are
// never committed. If a part is rejected although both of its halves pass, it was too large, and maxFlushBytes is
// lowered.
func (f *rejectedRecords) bisect(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	found := 0
	var try func(records []*kgo.Record) error
	try = func(records []*kgo.Record) error {
		if err := cmp.Or(client.EndTransaction(ctx, kgo.TryAbort), client.BeginTransaction()); err != nil {
			return err
		}
		rowErrs := make([]error, len(records))
		if err := produce(ctx, client, records, rowErrs); err != nil {
			return err
		}
		firstRejected := slices.IndexFunc(rowErrs, isRecordError)
		if firstRejected < 0 {
			return cmp.Or(rowErrs...)
		} else if len(records) == 1 {
			f.add(records[0], rowErrs[0])
			found++
			return nil
		}
		before := found
		for half := range slices.Chunk(records, (len(records)+1)/2) {
			if found >= maxRejectedPerBisection {
				return nil
			} else if err := try(half); err != nil {
				return err
			}
		}
		if found == before {
			f.limitFlush(sizeOf(records...) / 2)
		}
		return nil
	}
	return try(records)
}

func (f *rejectedRecords) limitFlush(bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.maxFlushBytes = min(cmp.Or(f.maxFlushBytes, bytes), bytes)
}
