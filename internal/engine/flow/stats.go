package flow

// OutputStats is a snapshot of the counters of one outbox.
type OutputStats struct {
	// Streams has an element for each declared stream, in the order of Component.Outputs.
	Streams []OutputStreamStats
	// Refused counts the emits that were failed because they passed a limit.
	Refused int64
	// BlockedNanos is the time spent waiting for credit.
	BlockedNanos int64
}

// OutputStreamStats counts what an outbox has emitted on one stream.
type OutputStreamStats struct {
	Stream string
	// Emitted counts emits. Transferred counts a tuple once for each task that it was sent to.
	Emitted, Transferred int64
	// Acked, Failed and TimedOut count a spout's trees. Failed excludes TimedOut.
	Acked, Failed, TimedOut int64
}

// Stats returns the outbox's counters. Any goroutine may call it.
func (o *Outbox) Stats() OutputStats {
	stats := OutputStats{Refused: o.refused.Load(), BlockedNanos: o.BlockedNanos()}
	for _, r := range o.routes {
		out := OutputStreamStats{
			Stream:   r.stream.ID,
			Acked:    r.outcomes[Acked].Load(),
			Failed:   r.outcomes[Failed].Load(),
			TimedOut: r.outcomes[TimedOut].Load(),
		}
		// An emit counts itself before its surplus, so in this order Transferred is never negative.
		surplus := r.surplus.Load()
		out.Emitted = r.emitted.Load()
		out.Transferred = out.Emitted + surplus
		stats.Streams = append(stats.Streams, out)
	}
	return stats
}

// Stats returns the counters of the emits from other goroutines. It has no Streams
// until the bolt has asked for its AsyncHandle. Any goroutine may call it.
func (c *AsyncCollector) Stats() OutputStats {
	if c.ready.Load() == 0 {
		return OutputStats{}
	}
	return c.emits.Stats()
}

// InputStats is a snapshot of the counters of a bolt task'c inputs.
type InputStats struct {
	Streams []InputStreamStats
	// Unacked is the number of tuples that the bolt keeps now.
	Unacked int64
	// Overdue counts, up to maxOverdue, the kept tuples that are older than the message time-out.
	// It is 0 unless the bolt has kept a tuple within the last two time-outs.
	Overdue int32
	// Processed counts the kept tuples that were acked, and ProcessedMicros sums their times from Keep to the ack.
	Processed, ProcessedMicros int64
}

// InputStreamStats counts what a bolt task has done with the tuples of one stream.
type InputStreamStats struct {
	Component, Stream       string
	Executed, Acked, Failed int64
}

// maxOverdue bounds how much of the list of kept tuples Stats walks under the lock.
const maxOverdue = 1000

// Stats returns the counters of the inputs. With ofChild, Executed and Acked count
// the work of a shell bolt's child process. Any goroutine may call it.
func (p *PendingInputs) Stats(ofChild bool) InputStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := InputStats{Overdue: p.countOverdue(), ProcessedMicros: int64(p.processing.sumNanos / 1000)}
	for _, src := range p.streams {
		failed := src.failed.Load() + src.keptAndFailed
		executed := src.executed.Load()
		acked := src.acked(executed)
		if ofChild {
			executed, acked = src.executedByChild.Load(), src.keptAndAcked
		}
		stats.Unacked += src.kept
		stats.Processed += src.keptAndAcked
		stats.Streams = append(stats.Streams, InputStreamStats{
			Component: src.stream.Source.ID, Stream: src.stream.ID,
			Executed: executed, Acked: acked, Failed: failed,
		})
	}
	return stats
}

// countOverdue returns InputStats.Overdue. The caller holds mu.
func (p *PendingInputs) countOverdue() (n int32) {
	now := p.clock.Now()
	if p.newest == nil || now-p.newest.kept.tick > 2*TicksPerTimeout {
		return 0
	}
	for t := p.oldest; t != nil && now-t.kept.tick >= TicksPerTimeout && n < maxOverdue; t = t.kept.newer {
		n++
	}
	return n
}
