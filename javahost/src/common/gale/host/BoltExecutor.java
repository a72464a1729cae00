package gale.host;

import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.storm.hooks.info.BoltExecuteInfo;
import org.apache.storm.task.GeneralTopologyContext;
import org.apache.storm.task.IBolt;
import org.apache.storm.tuple.MessageId;
import org.apache.storm.tuple.TupleImpl;

/** Runs the tasks of a bolt. It takes one batch after another, and calls execute for each tuple. */
final class BoltExecutor extends Executor {
    /** Bounds the ticks that wait for a stuck bolt. */
    private static final int MAX_WAITING_TICKS = 1024;
    private static final int LARGE_BATCH = 256;
    private static final long BRIEF_WAIT_NANOS = TimeUnit.MICROSECONDS.toNanos(100);

    private final Inbox<Batch> inbox = new Inbox<>();
    private final TupleCodec codec = new TupleCodec(conf);
    private final AtomicInteger waitingTicks = new AtomicInteger();
    /** The batch that is being executed, or null. */
    private Batch batch;
    /** Says that the last batch has come from a fast task in this JVM. */
    private boolean expectsMore;
    private long renewedAt;

    BoltExecutor(Host host, List<Integer> taskIds) {
        super(host, taskIds);
        taskIds.forEach(id -> tasks.add(new BoltTask(this, id)));
    }

    @Override
    Inbox<Batch> inbox() {
        return inbox;
    }

    /** Queues a batch. Any thread may call it. */
    void deliver(Batch delivered, int tuples) {
        ((BoltTask) delivered.to).queued.addAndGet(tuples);
        inbox.add(delivered);
    }

    @Override
    boolean isIdle() {
        return times.state() == LoadTimes.State.IDLE && tasks.stream().allMatch(task -> ((BoltTask) task).queued.get() == 0);
    }

    @Override
    void loop() {
        startTimers();
        boolean congested = false;
        while (true) {
            if (interrupted || congested) {
                if (!handleInterrupt()) {
                    return;
                }
                congested = isCongested();
            }
            if (batch == null && !congested) {
                batch = inbox.poll();
            }
            if (!congested && batch == null && expectsMore) {
                awaitBriefly();
            } else if (congested || batch == null) {
                park(congested ? LoadTimes.State.BLOCKED : LoadTimes.State.IDLE, !congested, 0);
            } else {
                executeBatch();
            }
        }
    }

    /** Waits for a fast sender's next batch without parking, since each wake would cost that sender many tuples. */
    private void awaitBriefly() {
        expectsMore = false;
        long end = System.nanoTime() + BRIEF_WAIT_NANOS;
        while (inbox.isEmpty() && !interrupted && System.nanoTime() - end < 0) {
            Thread.yield();
        }
    }

    private void startTimers() {
        long tickMillis = Adapter.tickMillis(conf);
        if (tickMillis > 0 && host.graph.isBolt(component)) {
            host.every(tickMillis, () -> tasks.forEach(task -> queueTick(task, tickMillis)));
        }
        long timeout = timeoutMillis();
        if (timeout > 0) {
            every(timeout / AckTracker.TICKS_PER_TIMEOUT, this::renewTimeouts);
            host.every(timeout, () -> tasks.forEach(task -> ((BoltTask) task).countOverdue()));
        }
    }

    /** As on Storm, a tick waits behind the tuples that have arrived before it. */
    private void queueTick(Task task, long millis) {
        if (waitingTicks.get() < MAX_WAITING_TICKS * tasks.size()) {
            waitingTicks.incrementAndGet();
            Batch tick = new Batch(Graph.SYSTEM_TASK, task, 1);
            tick.add(host.graph.ticks, Adapter.tickValues(millis), new TupleTrees());
            deliver(tick, 1);
        }
    }

    /** Executes the rest of the current batch, or less after an interrupt. */
    private void executeBatch() {
        Batch tuples = batch;
        BoltTask task = (BoltTask) tuples.to;
        current = task;
        decode(tuples);
        long started = System.nanoTime();
        int first = tuples.next;
        task.outbox.noteWork(started, tuples.count - first);
        task.keys.sample(task, tuples, started);
        execute(task, tuples);
        long ended = System.nanoTime();
        task.latency.record((ended - started) / (tuples.next - first));
        task.queued.addAndGet(first - tuples.next);
        if (tuples.next == tuples.count) {
            batch = null;
            expectsMore = tuples.count >= LARGE_BATCH && tuples.credit != null;
            release(tuples, ended);
        }
    }

    private void execute(BoltTask task, Batch tuples) {
        IBolt bolt = task.bolt;
        GeneralTopologyContext context = host.adapter.workerContext();
        int first = tuples.next;
        Input input = task.inputOf(tuples.stream(first));
        do {
            int at = tuples.next++;
            Stream stream = tuples.stream(at);
            if (stream != input.stream) {
                input = task.inputOf(stream);
            }
            MessageId id = tuples.messageId(at);
            TupleImpl tuple = Adapter.newTuple(context, tuples.values(at), stream, tuples.from, id);
            if (id instanceof TrackedId) {
                task.trackedInputs++;
            }
            if (at == first) {
                tuple.setProcessSampleStartTime(System.currentTimeMillis());
            }
            bolt.execute(tuple);
            input.executed++;
            if (!task.hooks.isEmpty()) {
                callExecuteHooks(task, tuple);
            }
        } while (tuples.next < tuples.count && !interrupted);
    }

    private static void callExecuteHooks(BoltTask task, TupleImpl tuple) {
        Long startedAt = tuple.getProcessSampleStartTime();
        Long millis = Adapter.hookLatency(startedAt == null ? null : Long.valueOf(System.currentTimeMillis() - startedAt));
        task.hooks.forEach(hook -> hook.boltExecute(new BoltExecuteInfo(tuple, task.id, millis)));
    }

    private void decode(Batch tuples) {
        if (tuples.encoded != null) {
            codec.decode(tuples, host.graph.streams);
        }
    }

    private void release(Batch done, long now) {
        if (done.credit != null) {
            done.credit.release(done.count, 0, now);
        } else if (done.encodedBytes > 0) {
            host.link.sendCredit(done.from, done.to.id, done.count, done.encodedBytes);
        } else {
            waitingTicks.decrementAndGet();
        }
    }

    /**
     * Starts the time-outs of the queued tuples again, since replaying them would only lengthen the queue. It runs on the
     * executor's thread, so the tuples behind a bolt that is stuck in user code do time out.
     */
    private void renewTimeouts() {
        renewedAt = System.currentTimeMillis();
        if (batch != null) {
            renewTimeouts(batch);
        }
        // Batches that arrive meanwhile are new, and must not keep the loop going.
        long left = tasks.stream().mapToLong(task -> ((BoltTask) task).queued.get()).sum();
        for (Batch queued : inbox) {
            if (left <= 0) {
                break;
            }
            renewTimeouts(queued);
            left -= queued.count;
        }
        tasks.forEach(task -> task.outbox.flush());
    }

    private void renewTimeouts(Batch queued) {
        decode(queued);
        Outbox outbox = queued.to.outbox;
        synchronized (outbox) {
            for (int at = queued.next; at < queued.count; at++) {
                if (queued.isTracked(at)) {
                    TrackedId trees = (TrackedId) queued.messageId(at);
                    outbox.acks.add(AckBatch.RESET_TIMEOUT, trees.root, 0, trees.more, 0);
                }
            }
        }
    }

    /** A call that waits for a slow receiver is not stuck, so the queue behind it is renewed. */
    @Override
    void afterWaitInEmit() {
        long timeout = timeoutMillis();
        if (batch != null && timeout > 0 && System.currentTimeMillis() - renewedAt > timeout / AckTracker.TICKS_PER_TIMEOUT) {
            renewTimeouts();
        }
    }
}
