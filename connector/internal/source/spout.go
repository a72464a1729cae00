package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/part"
	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/topology"
)

const (
	defaultAttempts       = 10
	defaultMaxUncommitted = 1_000_000
	// maxUnackedBytes bounds the records that a task keeps for their retry.
	maxUnackedBytes = 256 << 20
	// The wait before a retry doubles with each failure.
	firstRetry, lastRetry = 100 * time.Millisecond, 30 * time.Second
)

// spout emits what one goroutine fetches, while another finds partitions and commits.
type spout struct {
	reading connector.Reading
	open    func(*topology.Task) (Log, error)

	task        *topology.Task
	log         Log
	exactlyOnce bool
	// Records outside from and until are passed over. disorder is how far out of order they may be.
	from, until time.Time
	disorder    time.Duration
	timeout     time.Duration
	opened      time.Time
	// columns are the fields of the default and the dead stream. dead is nil if nobody reads that.
	columns, dead []int

	background sync.WaitGroup
	started    bool
	fetched    chan Chunk
	tended     chan struct{}

	// These belong to the task's goroutine.
	chunk                     Chunk
	current                   *partition
	retries                   []retry // by due time
	uncommitted, unackedBytes int
	values                    []topology.Value

	mu         sync.Mutex
	partitions []*partition
	byName     map[string]*partition
	// surveyed says that a whole list of partitions was seen. resumed says that some came from a checkpoint.
	surveyed, resumed bool
	// latest is the highest event time in any partition.
	latest time.Time
}

type retry struct {
	id  int64
	due time.Time
}

func (s *spout) Open(task *topology.Task) (err error) {
	s.task, s.exactlyOnce, s.timeout, s.opened = task, part.ExactlyOnce(task), part.Timeout(task), time.Now()
	s.byName, s.fetched, s.tended = map[string]*partition{}, make(chan Chunk), make(chan struct{}, 1)
	s.disorder = time.Duration(conf.EventTimeDelayMillis.Get(task.Conf())) * time.Millisecond
	if from, to, replays := part.Replay(task); replays {
		s.reading.From, s.reading.Until = connector.At(from), to
	}
	s.from, _ = startTime(s.reading.From)
	s.until = s.reading.Until
	if s.columns, err = columnsOf(part.Declared(task, topology.DefaultStream)); err != nil || s.columns == nil {
		return cmp.Or(err, errors.New("the spout declares no fields on its default stream"))
	}
	if part.IsRead(task, connector.DeadStream) {
		if s.dead, err = columnsOf(part.Declared(task, connector.DeadStream)); err != nil {
			return err
		}
	}
	s.log, err = s.open(task)
	return err
}

func (s *spout) start() {
	s.started = true
	s.background.Go(s.fetch)
	s.background.Go(s.tend)
}

func (s *spout) fetch() {
	for ctx := s.task.Context(); ctx.Err() == nil; {
		chunks, err := s.log.Poll(ctx)
		for _, chunk := range chunks {
			select {
			case s.fetched <- chunk:
			case <-ctx.Done():
			}
		}
		if err != nil && ctx.Err() == nil {
			if s.task.ReportError(fmt.Errorf("cannot fetch: %w", err)); len(chunks) == 0 {
				pause.For(ctx, tendInterval)
			}
		}
	}
}

func (s *spout) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if !s.started {
		s.start()
		out.SetReached(time.Time{}) // From now on the watermark does not follow the quickest partition.
	}
	for ctx.Err() == nil {
		var due <-chan time.Time
		if len(s.retries) > 0 {
			if wait := time.Until(s.retries[0].due); wait > 0 {
				due = time.After(wait)
			} else {
				id := s.retries[0].id
				s.retries = s.retries[1:]
				s.emit(id, out)
				return nil
			}
		}
		fetched := s.fetched
		if s.uncommitted >= cmp.Or(s.reading.MaxUncommitted, defaultMaxUncommitted) || s.unackedBytes >= maxUnackedBytes {
			fetched = nil
		} else if id, ok := s.take(); ok {
			s.emit(id, out)
			return nil
		}
		if s.advance(out) && due == nil {
			return topology.ErrEnd
		}
		select {
		case s.chunk = <-fetched:
		case <-s.tended:
		case <-due:
		case <-ctx.Done():
		}
	}
	return nil
}

// take puts the chunk's next record in flight, before any ack for it can come.
func (s *spout) take() (id int64, ok bool) {
	if s.chunk.Partition == "" {
		return 0, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		s.current = s.byName[s.chunk.Partition]
	}
	p := s.current
	for ; len(s.chunk.Records) > 0 && s.chunk.Records[0].Offset < p.stop; s.chunk.Records = s.chunk.Records[1:] {
		if r := &s.chunk.Records[0]; !r.Time.Before(s.from) && (s.until.IsZero() || r.Time.Before(s.until)) {
			if r.Time.After(p.reached) {
				p.reached = r.Time
			}
			s.chunk.Records, s.uncommitted, s.unackedBytes = s.chunk.Records[1:], s.uncommitted+1, s.unackedBytes+len(r.Key)+len(r.Value)
			return p.launch(r), true
		}
	}
	if s.chunk.OutOfRange {
		p.lost = true
	} else {
		p.next = s.chunk.Next
	}
	s.chunk, s.current = Chunk{}, nil
	return 0, false
}

// advance moves the watermark up to the slowest partition, and reports whether all have ended.
func (s *spout) advance(out *topology.SpoutCollector) (ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var slowest *partition
	for _, p := range s.partitions {
		if p.eventTime().After(s.latest) {
			s.latest = p.reached
		}
		if !p.ended() && (slowest == nil || p.reached.Before(slowest.reached)) {
			slowest = p
		}
	}
	if slowest != nil && s.surveyed {
		out.SetReached(slowest.reached)
	}
	return slowest == nil && s.surveyed && s.pastUntil()
}

// pastUntil reports whether no more records from before the end of the input are to be expected.
func (s *spout) pastUntil() bool { return !s.until.IsZero() && time.Since(s.until) > s.disorder }

func (s *spout) emit(id int64, out *topology.SpoutCollector) {
	s.mu.Lock()
	p := s.partitions[id>>serialBits]
	f := p.flight(id)
	f.sentAt = time.Since(s.opened)
	r, dead := f.record, f.dead
	s.mu.Unlock()

	stream, columns := out.Track(topology.Int64(id)), s.columns
	if dead {
		stream, columns = out.Stream(connector.DeadStream).Track(topology.Int64(id)), s.dead
	}
	s.values = s.values[:0]
	for _, column := range columns {
		s.values = append(s.values, s.field(p, r, allFields[column]))
	}
	out.SetTime(r.Time)
	stream.Emit(s.values...)
}

func (s *spout) field(p *partition, r *Record, name string) topology.Value {
	content := r.Value
	switch name {
	case "topic":
		return topology.String(p.topic)
	case "partition":
		return p.number
	case "offset":
		return topology.Int64(r.Offset)
	case "tag":
		return topology.String(r.Tag)
	case "time":
		return topology.Int64(r.Time.UnixMilli())
	case "key":
		content = r.Key
	}
	switch {
	case content == nil:
		return topology.Value{}
	case s.reading.Binary:
		return topology.Bytes(content)
	}
	return topology.String(string(content))
}

func (s *spout) Ack(id topology.Value, _ *topology.SpoutCollector) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[id.Int64()>>serialBits]
	r := p.flight(id.Int64()).record
	s.unackedBytes -= len(r.Key) + len(r.Value)
	s.uncommitted -= p.land(id.Int64())
	return nil
}

func (s *spout) Fail(id topology.Value, _ *topology.SpoutCollector) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[id.Int64()>>serialBits]
	f := p.flight(id.Int64())
	// A time-out says nothing against the record: it is what all get that queue behind a store that is down.
	if time.Since(s.opened)-f.sentAt < s.timeout*7/8 {
		f.failures++
	}
	wait := min(firstRetry<<min(max(f.failures-1, 0), 16), lastRetry)
	if !f.dead && int(f.failures) >= cmp.Or(s.reading.Attempts, defaultAttempts) {
		fate := fmt.Sprintf("is tried on, and holds back the commits, since no bolt reads the stream %q", connector.DeadStream)
		if s.dead != nil {
			f.dead, f.failures, wait, fate = true, 0, 0, fmt.Sprintf("goes to the stream %q", connector.DeadStream)
			s.task.Metric("dead").Add(1)
		}
		s.task.ReportError(fmt.Errorf("the record at %s, offset %d, keeps failing; it %s", p.name, f.offset, fate))
	}
	next := retry{id.Int64(), time.Now().Add(wait)}
	at, _ := slices.BinarySearchFunc(s.retries, next, func(a, b retry) int { return cmp.Or(a.due.Compare(b.due), -1) })
	s.retries = slices.Insert(s.retries, at, next)
	return nil
}

func (s *spout) Close() error {
	s.background.Wait()
	defer s.log.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lastCommitTimeout)
	defer cancel()
	return s.commit(ctx)
}
