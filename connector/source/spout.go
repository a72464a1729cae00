package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/format"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
)

const (
	defaultMaxUncommitted = 1_000_000
	// maxUnackedBytes limits the size of the records that a task keeps for retries.
	maxUnackedBytes = 256 << 20
)

// Offsets and acks
//
// A spout's task has three goroutines. fetch polls the log, decodes the records, and hands over one chunk at a time.
// The task's own goroutine emits the records, and gets their acks and fails. housekeep discovers partitions, commits
// offsets and reports the lag, about once a second. The mutex mu guards the partitions, and is never held during a call
// of the log that may block.
//
// Invariants:
//
//  1. Each partition has one reader. The task is chosen by the partition's name alone (owns), so the tasks need no
//     consumer group and no rebalancing.
//  2. partition.inFlight has the emitted records in the order of their offsets, from the oldest that is not acked.
//     Acks come in any order, but records leave only from the front.
//  3. A committed offset never passes a record that is not acked. With checkpoints it does not pass the last complete
//     checkpoint either, since a rollback undoes the effects of acked records.
//  4. A record's time counts for the watermark only when it leaves inFlight, so a retry never makes a record late.
//  5. A chunk is used only if its partition has the same generation as when Poll returned it. So chunks that were
//     waiting during a seek are dropped.
//
// Steps for one record:
//
//  1. trackNextRecord appends it to inFlight before it is emitted. Its message id is its partition's index and its
//     serial number, so an ack finds it without a map, even where the offsets have gaps.
//  2. Fail schedules another emit from memory, with back-off. A record that keeps failing is emitted on the dead stream
//     or stored as a dead letter (failures.go), under the same message id.
//  3. Ack marks it, and removes the acked records at the front of inFlight.
//  4. commit stores the first unacked offset, or the offset of the last complete checkpoint (checkpoints.go).
//
// Next takes no new records while max_uncommitted of them are in flight, or while the unacked ones have maxUnackedBytes.
// Retries go on, so one record that keeps failing cannot make memory grow without a limit.
//
// The simpler designs fail. Committing the highest acked offset would lose the earlier records that are still in flight
// at a crash. Seeking back to a failed record would emit all later ones again, and retention may have deleted it.

// spout is the spout that Add adds to a topology.
type spout struct {
	settings connector.Reading
	findTime timeFinder
	open     func(*topology.Task) (Log, error)

	task *topology.Task
	log  Log
	// commitsFollowCheckpoints is set if the topology takes checkpoints. Otherwise commits follow the acks.
	commitsFollowCheckpoints bool
	// Records whose time is before from, or not before until, are skipped. A zero time sets no limit.
	from, until time.Time
	// maxOutOfOrder is the delay of the spout's watermarks.
	maxOutOfOrder time.Duration
	// columns and deadColumns are the fields of the default and the dead stream. deadColumns is nil if no bolt reads
	// that.
	columns, deadColumns []column
	value, key           *payloadDecoder

	background       sync.WaitGroup
	started          bool
	fetched          chan Chunk
	housekeepingDone chan struct{}

	// Only the task's goroutine uses these fields.
	chunk                     Chunk
	current                   *partition
	retries                   retries
	uncommitted, unackedBytes int
	values                    []topology.Value
	slab                      slab

	mu         sync.Mutex
	partitions []*partition
	byName     map[string]*partition
	// discovered is set once all partitions have been listed without an error. resumed is set if a checkpoint had
	// positions.
	discovered, resumed bool
	// checkpointing is set from a barrier until Positions is called.
	checkpointing bool
	watermarks    watermarkPolicy
}

var _ taskinfo.Source = (*spout)(nil)

func (s *spout) Open(task *topology.Task) (err error) {
	s.task = task
	s.retries = retries{failures: map[int64]*failure{}, bolts: map[int]*boltHealth{}}
	s.byName = map[string]*partition{}
	s.fetched = make(chan Chunk)
	s.housekeepingDone = make(chan struct{}, 1)
	s.maxOutOfOrder = conf.EventTimeDelayMillis.Duration(task.Conf())
	s.watermarks = watermarkPolicy{
		usesOwn: (*taskinfo.Task)(task).Info().Component.DeclaresWatermarks(), delay: s.maxOutOfOrder,
		idleAfter: conf.EventTimeIdleMillis.Duration(task.Conf()), maxAhead: conf.EventTimeMaxAheadMillis.Duration(task.Conf()),
	}
	if to, replays := conf.ReplayTo.Lookup(task.Conf()); replays {
		s.settings.From = connector.At(time.UnixMilli(conf.ReplayFrom.Get(task.Conf())))
		s.settings.Until = time.UnixMilli(to)
	}
	s.from, _ = startTime(s.settings.From)
	s.until = s.settings.Until
	if err := s.findColumns((*taskinfo.Task)(task).Info()); err != nil {
		return err
	}
	if err = cmp.Or(s.value.open(task), s.key.open(task)); err == nil {
		s.log, err = s.open(task)
	}
	if err != nil {
		s.value.close()
		s.key.close()
	}
	return err
}

// findColumns plans the columns from the fields that the topology declares for the spout. A Flux file or streamparse
// may have declared others than the settings list.
func (s *spout) findColumns(info *taskinfo.Info) (err error) {
	s.value, _ = newPayloadDecoder("format", s.settings.Format) // Add has checked both.
	s.key, _ = newPayloadDecoder("key_format", s.settings.KeyFormat)
	if s.settings.Format != nil && s.settings.TimePath != "" {
		s.value.add(format.Field{Name: "time_path", Path: s.settings.TimePath})
	}
	s.columns, err = planColumns(info.OutputFields(topology.DefaultStream), s.value, s.key)
	if err != nil || s.columns == nil {
		return cmp.Or(err, errors.New("the spout declares no fields on its default stream"))
	}
	if info.IsRead(connector.DeadStream) {
		s.deadColumns, err = planColumns(info.OutputFields(connector.DeadStream), new(payloadDecoder), new(payloadDecoder))
		if err != nil {
			return fmt.Errorf("the stream %q has records as the queue has them: %w", connector.DeadStream, err)
		}
	}
	return nil
}

func (s *spout) start() {
	s.started = true
	s.background.Go(s.fetch)
	s.background.Go(s.housekeep)
}

func (s *spout) fetch() {
	for ctx := s.task.Context(); ctx.Err() == nil; {
		chunks, err := s.log.Poll(ctx)
		s.recordFetched(chunks)
		for _, chunk := range chunks {
			if hasFormat(s.settings) {
				s.decode(chunk.Records)
			}
			// If the task ended while a decoder was waiting for its registry, the records have errors that are not
			// their own.
			if ctx.Err() != nil {
				return
			}
			select {
			case s.fetched <- chunk:
			case <-ctx.Done():
			}
		}
		if err != nil && ctx.Err() == nil {
			s.task.ReportError(fmt.Errorf("cannot fetch: %w", err))
			if len(chunks) == 0 {
				backoff.Sleep(ctx, housekeepingInterval)
			}
		}
	}
}

// recordFetched stamps the chunks with their partitions' generations. It also raises the end offsets, so that a
// partition does not look idle while its records wait to be emitted.
func (s *spout) recordFetched(chunks []Chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, chunk := range chunks {
		p := s.byName[chunk.Partition]
		p.endOffset = max(p.endOffset, chunk.Next.Offset)
		chunks[i].generation = p.generation
	}
}

func (s *spout) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if !s.started {
		s.start()
	}
	for ctx.Err() == nil {
		var due <-chan time.Time
		if queue := s.retries.queue; len(queue) > 0 && !s.checkpointing {
			if wait := time.Until(queue[0].due); wait > 0 {
				due = time.After(wait)
			} else {
				s.retries.queue = queue[1:]
				s.emit(queue[0].id, out)
				return nil
			}
		}
		fetched := s.fetched
		if s.uncommitted >= cmp.Or(s.settings.MaxUncommitted, defaultMaxUncommitted) || s.unackedBytes >= maxUnackedBytes {
			fetched = nil
		} else if id, problem, ok := s.trackNextRecord(); ok {
			if problem != nil {
				s.reject(id, problem)
			}
			s.emit(id, out)
			return nil
		}
		if len(s.retries.queue) == 0 && s.hasEnded() {
			return topology.ErrEnd
		}
		select {
		case s.chunk = <-fetched:
		case <-s.housekeepingDone:
		case <-due:
		case <-ctx.Done():
		}
	}
	return nil
}

// trackNextRecord takes the next record to emit from the current chunk, and puts it in flight. If problem is not nil,
// the record must be diverted. When the chunk is used up, it advances the partition's position, and ok is false.
func (s *spout) trackNextRecord() (id int64, problem error, ok bool) {
	if s.chunk.Partition == "" {
		return 0, nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		s.current = s.byName[s.chunk.Partition]
	}
	p := s.current
	if p.positionInvalid || p.generation != s.chunk.generation {
		s.chunk, s.current = Chunk{}, nil
		return 0, nil, false
	}
	for len(s.chunk.Records) > 0 && s.chunk.Records[0].Offset < p.stopOffset {
		r := &s.chunk.Records[0]
		s.chunk.Records = s.chunk.Records[1:]
		p.leaderEpochs.record(r.Offset, s.chunk.Next.LeaderEpoch)
		var timeCounts bool
		if r.decoded != nil && r.decoded.err != nil {
			problem = r.decoded.err
		} else {
			timeCounts, problem = s.setTime(p, r)
		}
		if timeCounts && s.endsPeriod(r) {
			p.stopOffset = r.Offset
			break
		} else if r.Time.Before(s.from) || !s.until.IsZero() && !r.Time.Before(s.until) {
			continue
		}
		id = p.track(r)
		s.uncommitted++
		if !timeCounts {
			p.inFlightByID(id).time = 0
		}
		if problem == nil && len(p.toDivert) > 0 && p.consumeDiverted(r.Offset) {
			problem = errGivenUp
		}
		if p.consumeCovered(r.Offset) {
			s.uncommitted -= p.ack(id)
			continue
		}
		s.unackedBytes += r.size()
		return id, problem, true
	}
	switch next := s.chunk.Next; {
	case s.chunk.Truncated:
		p.invalidatePosition()
		p.truncation = &Position{Offset: next.Offset}
	case s.chunk.OutOfRange:
		p.invalidatePosition()
	default:
		p.nextOffset, p.confirmed = next.Offset, p.id != ""
		p.leaderEpochs.record(next.Offset-1, next.LeaderEpoch)
	}
	s.chunk, s.current = Chunk{}, nil
	return 0, nil, false
}

// endsPeriod reports whether the time in a record's payload is so far past until that no earlier record can follow it.
// A time in the future does not count, because it comes from a wrong clock.
func (s *spout) endsPeriod(r *Record) bool {
	return s.findTime != nil && !s.until.IsZero() && !r.Time.Before(s.until.Add(s.maxOutOfOrder)) && r.Time.Before(time.Now())
}

// hasEnded reports whether all partitions are read up to the end of the input.
func (s *spout) hasEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.discovered && s.pastUntil() && !slices.ContainsFunc(s.partitions, func(p *partition) bool { return !p.ended() && !p.deleted })
}

// findInFlight returns the partition and the record of a message id. The caller holds mu.
func (s *spout) findInFlight(id int64) (*partition, *inFlightRecord) {
	p := s.partitions[id>>serialBits]
	return p, p.inFlightByID(id)
}

// pastUntil reports whether the wall clock is so far past until that no more records from before it are expected.
func (s *spout) pastUntil() bool { return !s.until.IsZero() && time.Since(s.until) > s.maxOutOfOrder }

func (s *spout) emit(id int64, out *topology.SpoutCollector) {
	s.mu.Lock()
	p, f := s.findInFlight(id)
	r := f.record
	f.awaitsRetry = false
	s.mu.Unlock()
	out.SetTime(r.Time)
	stream, columns := out.Track(topology.Int64(id)), s.columns
	switch failed := s.retries.failures[id]; {
	case failed == nil:
	case failed.to == deadStream:
		stream, columns = out.Stream(connector.DeadStream).Track(topology.Int64(id)), s.deadColumns
	case failed.to == deadLetters:
		s.storeDeadLetter(id, p, r, failed, out)
		return
	}
	s.values = s.values[:0]
	for _, column := range columns {
		s.values = append(s.values, s.column(p, r, column))
	}
	stream.Emit(s.values...)
}

func (s *spout) Ack(id topology.Value, _ *topology.SpoutCollector) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, f := s.findInFlight(id.Int64())
	delete(s.retries.failures, id.Int64())
	s.unackedBytes -= f.record.size()
	s.uncommitted -= p.ack(id.Int64())
	return nil
}

func (s *spout) Close() error {
	s.background.Wait()
	s.value.close()
	s.key.close()
	defer s.log.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lastCommitTimeout)
	defer cancel()
	return s.commit(ctx)
}
