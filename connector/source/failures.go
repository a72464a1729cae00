package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

// recordBackoff is used without jitter, so that records which fail together are emitted again in their original order.
var recordBackoff = backoff.Exponential{Min: 100 * time.Millisecond, Max: 30 * time.Second}

// destination says where a record goes when it is next emitted.
type destination uint8

const (
	defaultStream destination = iota
	deadStream
	deadLetters
)

// failure is the history of a record that has failed. Only the task's goroutine uses it.
type failure struct {
	count int
	// first is the value of retries.failureCount at this record's first failure.
	first   int64
	firstAt time.Time
	// last is the latest failure that a bolt has reported. explained is set if it was reported since the record was
	// last emitted. If it is not set, a Fail is a timeout.
	last      taskinfo.Failure
	explained bool
	to        destination
	kind      flow.DeadLetterKind
}

// boltHealth is the evidence that a bolt task works. Each of its failures reports how many tuples it has acked, so a
// rise between two failures proves that it has acked a tuple between them.
type boltHealth struct {
	// acked is the task's count of acks at failure number seenAt. It has acked a tuple after failure number ackedAfter.
	acked, seenAt, ackedAfter int64
}

type retry struct {
	id  int64
	due time.Time
}

// retries tracks the records that have failed, and when and where they are emitted again. The rule for giving a record
// up is described in internal/engine/flow/poison.go.
type retries struct {
	failures map[int64]*failure
	bolts    map[int]*boltHealth
	// queue is sorted by due time.
	queue []retry
	// failureCount numbers the failures that bolts have reported. unproven counts the records that were given up
	// without proof since a bolt last acked a tuple.
	failureCount int64
	unproven     int
}

func (r *retries) getOrAddFailure(id int64) *failure {
	if r.failures[id] == nil {
		r.failures[id] = &failure{kind: flow.Poison, firstAt: time.Now()}
	}
	return r.failures[id]
}

func (r *retries) schedule(id int64, wait time.Duration) {
	next := retry{id, time.Now().Add(wait)}
	at, _ := slices.BinarySearchFunc(r.queue, next, func(a, b retry) int { return cmp.Or(a.due.Compare(b.due), -1) })
	r.queue = slices.Insert(r.queue, at, next)
}

// Attempts implements taskinfo.Source.
func (s *spout) Attempts() int { return s.settings.Attempts }

// Explain implements taskinfo.Source.
func (s *spout) Explain(id value.Value, reason taskinfo.Failure) {
	r := &s.retries
	r.failureCount++
	f := r.getOrAddFailure(id.Int())
	f.last, f.explained, f.first = reason, true, cmp.Or(f.first, r.failureCount)
	if reason.Final {
		return
	}
	bolt := r.bolts[reason.Task]
	if bolt == nil {
		bolt = &boltHealth{acked: reason.Acked}
		r.bolts[reason.Task] = bolt
	}
	if reason.Acked > bolt.acked {
		bolt.ackedAfter, r.unproven = bolt.seenAt, 0
	}
	bolt.acked, bolt.seenAt = reason.Acked, r.failureCount
}

// tryGiveUp reports whether a record that has used up its attempts counts as poison. It does if its bolt has acked
// another tuple since the record first failed. A few records may be given up without that proof, and are counted.
func (r *retries) tryGiveUp(f *failure) bool {
	if bolt := r.bolts[f.last.Task]; bolt != nil && bolt.ackedAfter >= f.first {
		return true
	}
	if !flow.MayGiveUpUnproven(r.unproven, len(r.failures)) {
		return false
	}
	r.unproven++
	return true
}

func (s *spout) Fail(id topology.Value, _ *topology.SpoutCollector) error {
	f := s.retries.getOrAddFailure(id.Int64())
	// A timeout is no evidence that the record is bad, so it does not count as an attempt.
	explained := f.explained
	f.explained = false
	if explained {
		f.count++
	}
	wait := recordBackoff.Ceiling(f.count - 1)
	inGracePeriod := f.last.Transient && time.Since(f.firstAt) < flow.TransientGracePeriod
	switch exhausted := f.count >= cmp.Or(s.settings.Attempts, flow.DefaultMaxFailures) && !inGracePeriod; {
	case !explained || f.to == deadLetters || !exhausted && !f.last.Final:
	case f.last.Final || f.to == defaultStream && s.deadColumns != nil || s.retries.tryGiveUp(f):
		s.divert(id.Int64(), f, "keeps failing")
		wait = 0
	default:
		s.task.ReportError(fmt.Errorf("the record at %s keeps failing, as do %d others; they are tried on, and hold back the commits: %s",
			s.Locate(value.Value(id)), len(s.retries.failures)-1, f.last.Reason))
	}
	s.retries.schedule(id.Int64(), wait)
	s.mu.Lock()
	defer s.mu.Unlock()
	_, record := s.findInFlight(id.Int64())
	record.awaitsRetry, record.diverted = true, f.to != defaultStream
	return nil
}

// divert sends a record's next emit to the dead stream. If no bolt reads that stream, or the record has failed there
// too, it becomes a dead letter instead.
func (s *spout) divert(id int64, f *failure, problem string) {
	outcome := "becomes a dead letter"
	if f.to == defaultStream {
		s.task.Metric("dead").Add(1)
	}
	if f.to == defaultStream && s.deadColumns != nil {
		f.to, outcome = deadStream, fmt.Sprintf("goes to the stream %q", connector.DeadStream)
	} else {
		f.to = deadLetters
	}
	f.count = 0
	s.task.ReportError(fmt.Errorf("the record at %s %s; it %s: %s", s.Locate(value.Int64(id)), problem, outcome, f.last.Reason))
}

var errGivenUp = errors.New("a bolt had given it up before the last rollback")

// reject diverts a record before it is first emitted.
func (s *spout) reject(id int64, reason error) {
	f := s.retries.getOrAddFailure(id)
	f.last.Reason = reason.Error()
	if errors.Is(reason, errGivenUp) {
		s.divert(id, f, "keeps failing")
		return
	}
	f.kind = flow.Rejected
	s.divert(id, f, "cannot be read")
}

// storeDeadLetter makes a dead letter of a record. The record is acked once the letter is stored.
func (s *spout) storeDeadLetter(id int64, p *partition, r *Record, f *failure, out *topology.SpoutCollector) {
	(*flow.Outbox)(out).DefaultRoute().RejectFromSpout(flow.EmitOptions{Tracked: true}, value.Int64(id), flow.DeadLetter{
		Kind: f.kind, Reason: errors.New(f.last.Reason), Record: value.Value(s.asDeadLetter(p, r)), Position: s.Locate(value.Int64(id)),
	})
}

// Locate implements taskinfo.Source.
func (s *spout) Locate(id value.Value) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, f := s.findInFlight(id.Int())
	return fmt.Sprintf("%s, offset %d", p.name, f.offset)
}
