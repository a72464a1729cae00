package task

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/valuewire"
)

// Tuples that cause rollbacks
//
// A tuple that causes a rollback is replayed, and may cause the next. It must become a dead letter if it is poison,
// but not if the bolt fails every tuple, as when its database is down. So such a suspect goes through these stages:
//
//   - It is executed, until it has caused suspectRollbacks, or just one if the bolt has recently had poison.
//   - It is skipped on trial. No checkpoint passes it meanwhile. If the bolt then acks another tuple, the bolt works:
//     the trial has passed, and the topology rolls back.
//   - It is retested. If it fails again, it is poison, and each later attempt stores it as a dead letter.
//
// A trial that no other tuple follows proves nothing. Up to flow.MaxUnproven such tuples count as poison all the
// same, once they have failed for minUnprovenWait or the input has ended.
const (
	suspectRollbacks = 5
	// A bolt's first poison must also have failed for minSuspectTime, since a part of its database may be down.
	minSuspectTime  = int64(10 * time.Second)
	minUnprovenWait = int64(time.Minute)
	suspectMemory   = int64(10 * time.Minute)
	maxSuspects     = 1000
)

type suspectStage uint8

const (
	stageExecuted suspectStage = iota
	stageOnTrial
	stageRetested
	stagePoison
)

type suspect struct {
	stage           suspectStage
	rollbacks       int
	firstAt, lastAt int64
	why             error
}

// suspects are the tuples that have caused rollbacks in one bolt's tasks on this worker, by their fingerprints.
type suspects struct {
	mu   sync.Mutex
	byID map[uint64]suspect
	// unproven counts the suspects that became poison without a passed trial. poisonAt is when any last became
	// poison.
	unproven int
	poisonAt int64
}

func (t *Task) suspects() *suspects {
	s, _ := t.env.suspects.LoadOrStore(t.component.ID, &suspects{byID: map[uint64]suspect{}})
	return s.(*suspects)
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint identifies a tuple across attempts, by its stream, event time and values.
func fingerprint(t flow.Tuple) uint64 {
	content := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, t.Stream().Index), uint64(t.Time()))
	return maphash.Bytes(fingerprintSeed, valuewire.AppendAll(content, t.Values()))
}

// recordRollback records that a tuple is causing a rollback.
func (s *suspects) recordRollback(t flow.Tuple, why error) {
	id, now := fingerprint(t), flow.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	found, known := s.byID[id]
	if !known && len(s.byID) >= maxSuspects {
		clear(s.byID)
	}
	if !known {
		found.firstAt = now
	}
	found.rollbacks++
	found.lastAt = now
	found.why = why
	switch {
	case flow.InGracePeriod(why, found.firstAt):
	case found.stage == stageRetested:
		found.stage, s.poisonAt = stagePoison, now
	case found.stage == stageExecuted && (s.poisonAt != 0 || found.rollbacks >= suspectRollbacks && now-found.firstAt >= minSuspectTime):
		found.stage = stageOnTrial
	}
	s.byID[id] = found
}

// toSkip forgets the old suspects. It returns those that a new attempt must not execute, and whether the bolt has
// recently had poison.
func (s *suspects) toSkip() (skipped map[uint64]suspect, hasPoison bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := flow.Now()
	maps.DeleteFunc(s.byID, func(_ uint64, found suspect) bool { return now-found.lastAt > suspectMemory })
	if now-s.poisonAt > suspectMemory {
		s.poisonAt, s.unproven = 0, 0
	}
	skipped = maps.Clone(s.byID)
	maps.DeleteFunc(skipped, func(_ uint64, found suspect) bool { return found.stage != stageOnTrial && found.stage != stagePoison })
	return skipped, s.poisonAt != 0
}

// passTrials records that the bolt works without the tuples on trial.
func (s *suspects) passTrials() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, found := range s.byID {
		if found.stage == stageOnTrial {
			found.stage = stageRetested
			s.byID[id] = found
		}
	}
	s.unproven = 0
}

// endTrials ends trials that no other tuple has followed, and reports whether their tuples count as poison. If not,
// they are executed again.
func (s *suspects) endTrials(ids []uint64, inputEnded bool) (arePoison bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := flow.Now()
	arePoison = flow.MayGiveUpUnproven(s.unproven, len(ids))
	for _, id := range ids {
		// The time up to its last failure counts, and not that up to now, since an outage may have ended meanwhile.
		found := s.byID[id]
		arePoison = arePoison && (inputEnded || found.lastAt-found.firstAt >= minUnprovenWait)
	}
	for _, id := range ids {
		found := s.byID[id]
		found.stage = stageExecuted
		if arePoison {
			found.stage = stagePoison
			s.poisonAt = now
			s.unproven++
		}
		s.byID[id] = found
	}
	return arePoison
}
