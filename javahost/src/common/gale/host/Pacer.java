package gale.host;

import java.util.concurrent.TimeUnit;

/**
 * Decides when a task sends its part-filled batches. They should fill when tuples come quickly, and leave at once when
 * they do not. Reading the clock costs as much as an emit, so the pacer reads it once in each stride of operations, and
 * fits the stride to their rate. The task's outbox guards it.
 */
final class Pacer {
    private static final long STRIDE_NANOS = TimeUnit.MICROSECONDS.toNanos(50);
    private static final int MAX_STRIDE = 1024;
    /** With a shorter stride nothing is buffered, so two tuples that come close together by chance do not delay a third. */
    private static final int MIN_BUFFERING_STRIDE = 8;
    private static final long BASE_LINGER_NANOS = TimeUnit.MICROSECONDS.toNanos(400);
    private static final long LINGER_NANOS_PER_BATCH = TimeUnit.MICROSECONDS.toNanos(100);
    private static final long MAX_LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    /** The operations until the next call of isFlushDue. */
    int countdown = 1;
    /** When the task was last seen at work. The Flusher reads it. */
    volatile long pacedAt;

    private int stride = 1;
    private long flushedAt;

    /** Ends a stride. */
    boolean isFlushDue(long now, int openBatches) {
        long gap = now - pacedAt;
        if (gap > 2 * STRIDE_NANOS) {
            stride = (int) Math.max(stride * STRIDE_NANOS / gap, 1);
        } else if (gap < STRIDE_NANOS / 2) {
            stride = Math.min(2 * stride, MAX_STRIDE);
        }
        pacedAt = now;
        if (stride < MIN_BUFFERING_STRIDE) {
            countdown = 1;
            return true;
        }
        countdown = stride;
        return hasLingered(now, openBatches);
    }

    boolean hasLingered(long now, int openBatches) {
        return now - flushedAt > Math.min(BASE_LINGER_NANOS + LINGER_NANOS_PER_BATCH * openBatches, MAX_LINGER_NANOS);
    }

    /** Keeps the time that a flush took from looking like a slow task. */
    void noteFlush(long now) {
        pacedAt = now;
        flushedAt = now;
    }

    /** Notes that work on this many tuples begins after a wait, which says nothing about the task's speed. */
    void noteResumed(long now, int tuples) {
        noteFlush(now);
        if (tuples >= MIN_BUFFERING_STRIDE) {
            stride = Math.max(stride, Math.min(tuples, MAX_STRIDE));
        }
        countdown = stride < MIN_BUFFERING_STRIDE ? 1 : stride;
    }

    /** Notes that user code has blocked with tuples in its buffers. */
    void noteStalled() {
        stride = 1;
        countdown = 1;
    }
}
