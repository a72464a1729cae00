package gale.host;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.storm.hooks.ITaskHook;
import org.apache.storm.hooks.info.SpoutAckInfo;
import org.apache.storm.hooks.info.SpoutFailInfo;
import org.apache.storm.spout.ISpout;

/** One task of a spout. Its method emit is the inside of the spout's collector, for any thread. */
final class SpoutTask extends Task {
    private static final int INITIAL_RESULTS = 16;

    ISpout spout;
    final AckTracker tracker = new AckTracker(id, this::addResult);
    /** Counts the emits. The outbox guards it. */
    long emits;

    private boolean wantsValues;

    // The trees that have ended, and whose spout has yet to be told. They belong to the thread that applies the acks.
    private Object[] endedIds = new Object[INITIAL_RESULTS];
    private boolean[] endedAcked = new boolean[INITIAL_RESULTS];
    private long[] endedNanos = new long[INITIAL_RESULTS];
    private int ended;
    private long delivered;

    /** A message id with its tuple, for a spout of JStorm that gets both back. */
    private static final class IdWithValues {
        private final Object id;
        private final List<Object> values;

        IdWithValues(Object id, List<Object> values) {
            this.id = id;
            this.values = values;
        }
    }

    SpoutTask(Executor executor, int id) {
        super(executor, id);
    }

    @Override
    void instantiate() {
        spout = (ISpout) Components.instantiate(host.graph.code(component), true);
        wantsValues = Adapter.wantsValuesBack(spout);
    }

    @Override
    Object instance() {
        return spout;
    }

    @Override
    void open() {
        spout.open(conf, context, Adapter.newCollector(this));
    }

    @Override
    void close() {
        spout.close();
    }

    List<Integer> emit(int direct, String streamId, List<Object> values, Object messageId) {
        Route declared = route(streamId);
        // A tuple on an unknown stream goes nowhere, and is acked. The stream of metrics, which is last, counts it.
        Route route = declared == null ? routes[routes.length - 1] : declared;
        boolean tracked = messageId != null && host.tracksTuples;
        List<Integer> tasks;
        synchronized (outbox) {
            long root = tracked ? tracker.nextRoot() : 0;
            outbox.spoutEdges = 0;
            tasks = declared == null ? Collections.emptyList() : outbox.emit(route, direct, null, root, values);
            if (tracked) {
                startTree(root, route, wantsValues ? new IdWithValues(messageId, values) : messageId);
            } else if (messageId != null) {
                route.acked++;
            }
            emits++;
            outbox.countOperation();
        }
        afterEmit(route, messageId, values, tasks);
        // Without ackers, Storm calls ack within the emit.
        if (messageId != null && !tracked) {
            tell(wantsValues ? new IdWithValues(messageId, values) : messageId, true, 0L);
        }
        return tasks;
    }

    private void startTree(long root, Route route, Object messageId) {
        // The pacer reads the clock once in each stride, and that tree's latency is measured.
        tracker.start(root, outbox.spoutEdges, messageId, route.number, outbox.pacer.countdown <= 1 ? System.nanoTime() : 0);
        if (outbox.spoutEdges == 0) {
            outbox.acks.add(AckBatch.ACK, root, 0, null, 0);
        }
    }

    /** Changes the tracker, and then tells the spout of the trees that have ended. One thread at a time calls it. */
    void update(Runnable change) {
        synchronized (outbox) {
            change.run();
        }
        for (int i = 0; i < ended; i++) {
            Object messageId = endedIds[i];
            // After a crash within this loop, the rest are still delivered.
            if (messageId != null) {
                endedIds[i] = null;
                delivered++;
                tell(messageId, endedAcked[i], endedNanos[i] < 0 ? null : TimeUnit.NANOSECONDS.toMillis(endedNanos[i]));
            }
        }
        ended = 0;
    }

    private void addResult(Object messageId, int routeNumber, AckTracker.Outcome outcome, long startedAt) {
        if (ended == endedIds.length) {
            endedIds = Arrays.copyOf(endedIds, 2 * ended);
            endedAcked = Arrays.copyOf(endedAcked, 2 * ended);
            endedNanos = Arrays.copyOf(endedNanos, 2 * ended);
        }
        long nanos = startedAt == 0 ? -1 : System.nanoTime() - startedAt;
        Route route = routes[routeNumber];
        if (outcome == AckTracker.Outcome.ACKED) {
            route.acked++;
            if (nanos >= 0) {
                latency.record(nanos);
            }
        } else if (outcome == AckTracker.Outcome.FAILED) {
            route.failed++;
        } else {
            route.timedOut++;
        }
        endedIds[ended] = messageId;
        endedAcked[ended] = outcome == AckTracker.Outcome.ACKED;
        endedNanos[ended++] = nanos;
    }

    /** millis is null unless the tree's latency was measured. */
    private void tell(Object stored, boolean acked, Long millis) {
        Object messageId = stored;
        if (wantsValues) {
            messageId = ((IdWithValues) stored).id;
            Adapter.tellWithValues(spout, messageId, ((IdWithValues) stored).values, acked);
        } else if (acked) {
            spout.ack(messageId);
        } else {
            spout.fail(messageId);
        }
        if (hooks.isEmpty()) {
            return;
        }
        for (ITaskHook hook : hooks) {
            if (acked) {
                hook.spoutAck(new SpoutAckInfo(messageId, id, millis));
            } else {
                hook.spoutFail(new SpoutFailInfo(messageId, id, millis));
            }
        }
    }

    @Override
    long progress() {
        return emits + delivered;
    }

    @Override
    void addStats(Message stats) {
        stats.put("Unacked", tracker.pending()).put("OutsideNext", !((SpoutExecutor) executor).isInNextTuple());
    }
}
