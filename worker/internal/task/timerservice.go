package task

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
)

// timerService advances a bolt instance's event time and processing time, which fires its timers and closes its
// windows. It also passes the watermark on. See watermarks.go.
type timerService struct {
	*bolt
	merger  *watermarkMerger
	emitter *watermarkEmitter
	// assigner is nil unless the bolt is a source of watermarks.
	assigner           *watermarkAssigner
	usesProcessingTime bool
	alarm              alarm
	// A watermark waits for the tuples that were kept before it came, since their emits are yet to come. cleared is
	// the last watermark that may be sent, and waiting the one that is cleared by the next rotation of the hold in
	// flow.PendingInputs.
	waiting, cleared watermark
}

func newTimerService(b *bolt) *timerService {
	s := &timerService{
		bolt:               b,
		merger:             newWatermarkMerger(b.component),
		emitter:            newWatermarkEmitter(b.Task),
		usesProcessingTime: b.store.HasTimers(state.ProcessingTime),
	}
	b.usesEventTime.Store(b.store.HasTimers(state.EventTime))
	b.out.ResetEventTime(b.maxAhead(), reportsTimes(b.component, b.traits()))
	if s.emitter != nil && b.component.DeclaresWatermarks() {
		s.assigner = newWatermarkAssigner(b, s.merger)
	}
	return s
}

func (s *timerService) stop() {
	s.emitter.stop()
	s.alarm.stop()
}

// advance is called between batches.
func (s *timerService) advance() error {
	if s.usesProcessingTime {
		if err := s.store.Advance(state.ProcessingTime, instant.Now()); err != nil {
			return fmt.Errorf("in a timer or a window: %w", err)
		}
	}
	if !s.component.SendsWatermarks() {
		return nil
	}
	now := s.merger.merged
	if s.failures != nil {
		// The bolt's own windows must wait for the tuples that it is yet to execute.
		if earliest := s.failures.queue.earliest().Time; earliest != 0 {
			now = watermark{at: min(now.at, earliest)}
		}
	}
	if err := s.store.Advance(state.EventTime, now.at); err != nil {
		return fmt.Errorf("in a timer or a window: %w", err)
	}
	// The store's own time is not passed on. It may have come further before a restore, past kept tuples that their
	// spouts now replay.
	if s.assigner != nil && !s.out.ReportsTimes() {
		now = s.assigner.update()
	}
	if s.emitter != nil {
		if now != s.cleared && s.pendingInputs.TryRotateHold() {
			s.cleared, s.waiting = s.waiting, now
			if s.pendingInputs.TryRotateHold() {
				s.cleared = now
			}
		}
		s.emitter.offer(s.cleared, s.operationsAtEnd >= 0 && s.endKind == flow.EndOfStream && s.ends.ended())
	}
	s.watermark.Store(uint64(now.at))
	return nil
}

// reached returns the latest event time of the bolt's sources, once they have ended, or else of the times that it has assigned.
func (s *timerService) reached() instant.T {
	reached := s.ends.reached
	if s.assigner != nil {
		reached = 0
		for _, sender := range s.assigner.senders {
			reached = max(reached, sender.MaxTime())
		}
	}
	return reached
}

// setAlarm makes the task wake for its next processing-time timer. It is called before the task parks.
func (s *timerService) setAlarm() {
	if !s.usesProcessingTime {
		return
	}
	next := s.store.NextTimer(state.ProcessingTime)
	if next == 0 {
		return
	}
	// The wait is bounded, since the wall clock may be set meanwhile.
	s.alarm.set(min(time.Until(next.Time()), time.Minute), s.notifier)
}
