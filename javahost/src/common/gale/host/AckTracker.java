package gale.host;

import java.util.concurrent.ThreadLocalRandom;

/**
 * Tracks the tuple trees of one spout task in a ring, as the AckTracker of the Go package flow does. A tree's word is the
 * XOR of the edge ids that the tracker has been told, and is 0 once all of its tuples are acked. An ack whose root is not in
 * its slot is ignored. The task's outbox guards the tracker.
 */
final class AckTracker {
    static final int TICKS_PER_TIMEOUT = 8;

    enum Outcome { ACKED, FAILED, TIMED_OUT }

    /** Is told of each tree that ends. startedAt is 0 unless the tree's latency is measured. */
    interface Listener {
        void ended(Object messageId, int route, Outcome outcome, long startedAt);
    }

    // A slot has four words. Its root is 0 while it is free.
    private static final int WORDS = 4;
    private static final int EDGES = 1;
    private static final int TICK_AND_ROUTE = 2;
    private static final int STARTED_AT = 3;
    private static final int INITIAL_SLOTS = 16;
    private static final long SERIAL_MASK = (1L << TupleTrees.SERIAL_BITS) - 1;

    private final long taskBits;
    private final Listener listener;
    private long[] ring = new long[WORDS * INITIAL_SLOTS];
    private Object[] messageIds = new Object[INITIAL_SLOTS];
    /** It starts at random, so that acks for an earlier process do not match. */
    private long serial = ThreadLocalRandom.current().nextLong();
    private int tick;
    private int pending;

    AckTracker(int task, Listener listener) {
        taskBits = (long) task << TupleTrees.SERIAL_BITS;
        this.listener = listener;
    }

    int pending() {
        return pending;
    }

    private int slotOf(long root) {
        return (int) root & messageIds.length - 1;
    }

    /** Returns the root for the next tree, whose slot is free. */
    long nextRoot() {
        if (4 * pending >= 3 * messageIds.length) {
            grow();
        }
        do {
            serial++;
        } while (ring[WORDS * slotOf(serial)] != 0);
        return taskBits | serial & SERIAL_MASK;
    }

    /** Starts a tree with the edges to its first receivers. */
    void start(long root, long edges, Object messageId, int route, long startedAt) {
        int slot = slotOf(root);
        ring[WORDS * slot] = root;
        ring[WORDS * slot + EDGES] = edges;
        ring[WORDS * slot + TICK_AND_ROUTE] = (long) tick << Integer.SIZE | route;
        ring[WORDS * slot + STARTED_AT] = startedAt;
        messageIds[slot] = messageId;
        pending++;
    }

    /** No two trees collide, since roots that differ in their low bits still differ with one bit more. */
    private void grow() {
        long[] oldRing = ring;
        Object[] oldIds = messageIds;
        ring = new long[2 * oldRing.length];
        messageIds = new Object[2 * oldIds.length];
        for (int old = 0; old < oldIds.length; old++) {
            if (oldRing[WORDS * old] != 0) {
                int slot = slotOf(oldRing[WORDS * old]);
                System.arraycopy(oldRing, WORDS * old, ring, WORDS * slot, WORDS);
                messageIds[slot] = oldIds[old];
            }
        }
    }

    void apply(AckBatch acks) {
        for (int i = 0; i < acks.count; i++) {
            long root = acks.words[2 * i];
            int slot = slotOf(root);
            byte kind = acks.kinds[i];
            if (kind == AckBatch.FAIL_ALL) {
                failAll();
            } else if (ring[WORDS * slot] == root) {
                apply(slot, kind, acks.words[2 * i + 1]);
            }
        }
    }

    private void apply(int slot, byte kind, long edges) {
        if (kind == AckBatch.ACK) {
            ring[WORDS * slot + EDGES] ^= edges;
            if (ring[WORDS * slot + EDGES] == 0) {
                end(slot, Outcome.ACKED);
            }
        } else if (kind == AckBatch.FAIL) {
            end(slot, Outcome.FAILED);
        } else if (kind == AckBatch.RESET_TIMEOUT) {
            ring[WORDS * slot + TICK_AND_ROUTE] = (long) tick << Integer.SIZE | routeOf(slot);
        }
    }

    private int routeOf(int slot) {
        return (int) ring[WORDS * slot + TICK_AND_ROUTE];
    }

    private void end(int slot, Outcome outcome) {
        listener.ended(messageIds[slot], routeOf(slot), outcome, ring[WORDS * slot + STARTED_AT]);
        ring[WORDS * slot] = 0;
        messageIds[slot] = null;
        pending--;
    }

    /** Advances the clock by one tick, and ends the trees that are older than the time-out. */
    void tick() {
        tick++;
        endOlderThan(TICKS_PER_TIMEOUT, Outcome.TIMED_OUT);
    }

    void failAll() {
        endOlderThan(-1, Outcome.FAILED);
    }

    /** Goes from the oldest tree to the newest, which is the order that their replays should have. */
    private void endOlderThan(int ticks, Outcome outcome) {
        for (int i = 1; i <= messageIds.length && pending > 0; i++) {
            int slot = slotOf(serial + i);
            if (ring[WORDS * slot] != 0 && tick - (int) (ring[WORDS * slot + TICK_AND_ROUTE] >> Integer.SIZE) > ticks) {
                end(slot, outcome);
            }
        }
    }
}
