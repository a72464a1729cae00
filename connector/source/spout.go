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
	// maxUnackedBytes bounds the records that a task keeps for their retry.
	maxUnackedBytes = 256 << 20
)

// spout emits what one goroutine fetches, while another finds partitions and commits.
type spout struct {
	settings connector.Reading
	findTime timeFinder
	open     func(*topology.Task) (Log, error)

	task *topology.Task
	log  Log
	// commitsFollowCheckpoints says that commits follow the checkpoints, and not the acks.
	commitsFollowCheckpoints bool
	// Records outside from and until are passed over. disorder is how far out of order they may be.
	from, until   time.Time
	maxOutOfOrder time.Duration
	// columns are the fields of the default and the dead stream. deadColumns is nil if nobody reads that.
	columns, deadColumns []column
	value, key           *payloadDecoder

	background       sync.WaitGroup
	started          bool
	fetched          chan Chunk
	housekeepingDone chan struct{}

	// These belong to the task's goroutine.
	chunk                     Chunk
	current                   *partition
	retries                   retries
	uncommitted, unackedBytes int
	values                    []topology.Value
	slab                      slab

	mu         sync.Mutex
	partitions []*partition
	byName     map[string]*partition
	// discovered says that a whole list of partitions was seen. resumed says that some came from a checkpoint.
	discovered, resumed bool
	// checkpointing is set from a barrier until its positions are taken.
	checkpointing bool
	watermarks    watermarkPolicy
}

var _ taskinfo.Source = (*spout)(nil)

func (s *spout) Open(task *topology.Task) (err error) {
	s.task, s.retries = task, retries{failures: map[int64]*failure{}, bolts: map[int]*boltHealth{}}
	s.byName, s.fetched, s.housekeepingDone = map[string]*partition{}, make(chan Chunk), make(chan struct{}, 1)
	s.maxOutOfOrder = conf.EventTimeDelayMillis.Duration(task.Conf())
	s.watermarks = watermarkPolicy{
		usesOwn: (*taskinfo.Task)(task).Info().Component.DeclaresWatermarks(), delay: s.maxOutOfOrder,
		idleAfter: conf.EventTimeIdleMillis.Duration(task.Conf()), maxAhead: conf.EventTimeMaxAheadMillis.Duration(task.Conf()),
	}
	if to, replays := conf.ReplayTo.Lookup(task.Conf()); replays {
		s.settings.From, s.settings.Until = connector.At(time.UnixMilli(conf.ReplayFrom.Get(task.Conf()))), time.UnixMilli(to)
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

// findColumns goes by the declared fields, which a Flux file or streamparse may have chosen.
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
			// A decoder that was waiting for its registry has failed for no fault of the records.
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

// recordFetched keeps a partition from looking idle while its records wait for their turn.
func (s *spout) recordFetched(chunks []Chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, chunk := range chunks {
		p := s.byName[chunk.Partition]
		p.endOffset, chunks[i].generation = max(p.endOffset, chunk.Next.Offset), p.generation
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

// trackNextRecord puts the chunk's next record in flight, before any ack for it can come. fault says why it is to be diverted.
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
		id, s.uncommitted = p.track(r), s.uncommitted+1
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

// endsPeriod reports whether the time in a payload is so far past the end of the input that no more of that will follow.
func (s *spout) endsPeriod(r *Record) bool {
	return s.findTime != nil && !s.until.IsZero() && !r.Time.Before(s.until.Add(s.maxOutOfOrder)) && r.Time.Before(time.Now())
}

// hasEnded reports whether all partitions are read up to the end of the input.
func (s *spout) hasEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.discovered && s.pastUntil() && !slices.ContainsFunc(s.partitions, func(p *partition) bool { return !p.ended() && !p.deleted })
}

// findInFlight needs mu.
func (s *spout) findInFlight(id int64) (*partition, *inFlightRecord) {
	p := s.partitions[id>>serialBits]
	return p, p.inFlightByID(id)
}

// pastUntil reports whether no more records from before the end of the input are to be expected.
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
