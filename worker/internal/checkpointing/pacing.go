package checkpointing

import (
	"context"
	"errors"
	"time"
)

// maxTimePerByte is the most that saving a byte of state is taken to cost.
const maxTimePerByte = time.Microsecond

// awaitNextCheckpoint waits until the next checkpoint is due, and for at least minPause. A task's request cuts the
// wait down to minPause. So does the end of the input at first, with a pause that then doubles. A savepoint or a stop
// ends the wait at once.
func (c *coordinator) awaitNextCheckpoint(minPause, due time.Duration) error {
	began := time.Now()
	for pause := max(minPause, due); ; {
		ctx, cancel := context.WithDeadline(c.ctx, began.Add(pause))
		sooner := pause
		err := c.waitInAttempt(ctx, c.command.Attempt, func() bool {
			switch {
			case c.hasOpenRequest() || c.any(isStopping):
				sooner = 0
			case c.any(func(s status) bool { return s.Attempt == c.command.Attempt && s.Requested > c.command.Barrier }):
				sooner = minPause
			case !c.command.Finished && c.all(c.command.Attempt, func(s status) bool { return s.InputEnded }):
				sooner = max(minPause, c.pauseAfterEnd)
			}
			return sooner < pause
		})
		cancel()
		if err == nil {
			pause = sooner
			continue
		}
		if pause < due && pause == max(minPause, c.pauseAfterEnd) {
			c.pauseAfterEnd = min(max(2*c.pauseAfterEnd, rollbackBackoff.Min), c.interval)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return err
	}
}

// minPauseAfter returns the least pause after a checkpoint of so many bytes.
//
// The pause is as long as the checkpoint took, so that half of the time is left to the tuples, however large the
// state. But a single slow checkpoint only shows a stall, so the quicker of the last two counts. And a small
// checkpoint that is slow has only waited behind tuples, so the size bounds the pause too.
func minPauseAfter(took, tookBefore time.Duration, bytes int64) time.Duration {
	return min(took, tookBefore, time.Second+time.Duration(bytes)*maxTimePerByte)
}
