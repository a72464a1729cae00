package task

import (
	"errors"

	"github.com/gale/gale/internal/engine/flow"
)

// skipIfSuspect reports whether the tuple is a suspect that must not be executed. If so, it becomes a dead letter, or
// is kept on trial. See suspects.go.
func (f *failureHandler) skipIfSuspect(in flow.Tuple) bool {
	found, ok := f.skipped[fingerprint(in)]
	switch {
	case !ok:
	case found.stage == stagePoison:
		f.giveUp(in, found.why)
		f.attempt.ReportPoisonSkipped()
	default:
		f.trials = append(f.trials, f.cursor.KeepForRetry())
		f.ackedAtTrial = f.pendingInputs.Acked()
	}
	return ok
}

var (
	errTrialPassed = errors.New("the bolt works without a tuple that has kept failing, so that one is tried once more")
	errTrialOpen   = errors.New("a tuple keeps failing, and no other has come to show whether the bolt works")
	errOutOfOrder  = errors.New("a tuple that had failed has passed, and must be executed in its order")
)

// rollBackIfTrialsPassed rolls back if the bolt has acked a tuple since it skipped those on trial. It reports whether
// it did.
func (f *failureHandler) rollBackIfTrialsPassed() bool {
	if len(f.trials) == 0 || f.pendingInputs.Acked() <= f.ackedAtTrial {
		return false
	}
	f.suspects().passTrials()
	f.attempt.ReportPoisonSkipped()
	f.rollBack(errTrialPassed)
	return true
}

// beforeBarrier ends the trials, since a checkpoint must not pass a tuple that was skipped. It reports false if that
// has ended the attempt.
func (f *failureHandler) beforeBarrier(checkpoint int64) bool {
	if f.rollBackIfTrialsPassed() {
		return false
	}
	var ids []uint64
	for _, t := range f.trials {
		ids = append(ids, fingerprint(t))
	}
	if len(ids) > 0 && !f.suspects().endTrials(ids, f.ends.ended()) {
		f.rollBack(errTrialOpen)
		return false
	}
	for i, t := range f.trials {
		f.giveUp(t, f.skipped[ids[i]].why)
		f.out.SendAck(flow.Ack, t)
	}
	f.trials = nil
	if checkpoint > f.attempt.ID+suspectCheckpoints {
		f.skipped = nil
	}
	return true
}
