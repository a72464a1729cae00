package gale.host;

import java.util.concurrent.TimeUnit;

/**
 * Bounds what is in flight from one task to another. As in the Go package flow, the limit follows the time that the
 * receiver takes to drain it, so a slow bolt has a short queue and its tuples do not time out there.
 *
 * <p>A sender without room stops taking input, but may finish its call, since an emit in Storm 2 never blocks and user
 * code may hold a lock. Only a call that goes far past the limit waits within its emit.
 */
final class Credit {
    /** Each collection copies the tuples that are queued in this JVM. Those for another are bytes, and take longer to arrive. */
    static final int MAX_LOCAL_LIMIT = 4096;
    static final int MAX_REMOTE_LIMIT = 16384;
    /** The most tuples that may wait on an edge that closes a cycle, where no sender waits. */
    static final int CYCLE_LIMIT = 1 << 20;

    private static final long DRAIN_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    /** The limit gains one for this many tuples that come back in time. Any bolt looks fast while it fills a slow one's queue. */
    private static final int GROWTH_DIVISOR = 8;
    private static final int OVERDRAFT_TUPLES = 4096;
    private static final long MAX_BYTES = 4 << 20;
    private static final long OVERDRAFT_BYTES = 16 << 20;
    private static final long CYCLE_BYTES = 64 << 20;

    private final Runnable wakeSender;
    private final int floor;
    private final int ceiling;

    private volatile int limit;
    private volatile int tuples;
    private volatile long bytes;
    private boolean awaited;

    /** One measurement of the drain time is under way while probeLeft tuples have yet to come back. */
    private int probeLeft;
    private int probeQueued;
    private long probedAt;
    private int earned;

    Credit(int floor, int ceiling, Runnable wakeSender) {
        this.ceiling = Math.max(1, ceiling);
        this.floor = Math.min(floor, this.ceiling);
        this.wakeSender = wakeSender;
        limit = this.floor;
    }

    int limit() {
        return limit;
    }

    int inFlight() {
        return tuples;
    }

    boolean hasRoom() {
        return tuples < limit && bytes < MAX_BYTES;
    }

    boolean isOverdrawn() {
        return tuples >= limit + OVERDRAFT_TUPLES || bytes >= OVERDRAFT_BYTES;
    }

    boolean isCycleFull() {
        return tuples >= CYCLE_LIMIT || bytes >= CYCLE_BYTES;
    }

    synchronized void spend(int count, int size, long now) {
        tuples += count;
        bytes += size;
        if (probeLeft <= 0) {
            probeLeft = tuples;
            probeQueued = tuples;
            probedAt = now;
        }
    }

    synchronized void release(int count, int size, long now) {
        tuples -= count;
        bytes -= size;
        if (probeLeft > 0) {
            probeLeft -= count;
            if (probeLeft <= 0) {
                adjustLimit(Math.max(now - probedAt, 1));
            }
        }
        if (awaited && isHalfEmpty()) {
            awaited = false;
            notifyAll();
            wakeSender.run();
        }
    }

    private void adjustLimit(long took) {
        long target = Math.max(Math.min(probeQueued * DRAIN_NANOS / took, ceiling), floor);
        if (target < limit) {
            // A nearly empty queue says little about a full one, so then the limit falls by one step only.
            limit = (int) (target < probeQueued ? target : Math.max(target, limit - Math.max(limit / GROWTH_DIVISOR, 1)));
        } else if (4 * probeQueued >= limit || awaited) {
            earned += probeQueued;
            limit = (int) Math.min(limit + earned / GROWTH_DIVISOR, target);
            earned %= GROWTH_DIVISOR;
        }
    }

    private boolean isHalfEmpty() {
        return tuples <= limit / 2 && bytes <= MAX_BYTES / 2;
    }

    /** Reports whether a waiting sender must go on waiting. If so, it is woken when half of the credit is free. */
    synchronized boolean watchExhausted() {
        awaited = !isHalfEmpty();
        return awaited;
    }

    /** Waits within an emit, until half of the credit is free or the thread is interrupted. */
    synchronized void awaitRoom() {
        try {
            while (watchExhausted()) {
                wait();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
