package gale.host;

import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.storm.Config;

/** Runs the tasks of a spout. Between calls of nextTuple it applies their acks, unless those have a thread of their own. */
final class SpoutExecutor extends Executor {
    /** Without topology.max.spout.pending, this much heap is allowed for each open tree. A window may need very many. */
    private static final int HEAP_BYTES_PER_TREE = 512;
    private static final long MIN_PAUSE_NANOS = TimeUnit.MICROSECONDS.toNanos(100);
    /** A spout that has nothing is asked as often as Storm asks it, and after a quiet second only a tenth as often. */
    private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long QUIET_PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long QUIET_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int MIN_LIMIT_TO_AWAIT_ROOM = 1024;
    private static final long MAX_ROOM_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    /** Stands for a tick of the time-out's clock. It is queued, so that the acks which have arrived before it count first. */
    private static final AckBatch TIMEOUT_TICK = new AckBatch(0, 0);

    private final Inbox<AckBatch> inbox = new Inbox<>();
    /** It is another inbox if the acks have a thread of their own, as on JStorm. */
    private final Inbox<AckBatch> ackInbox;
    private final Thread ackThread;
    private final SpoutTask[] spouts;
    private final long maxPending;
    private final long configuredPauseNanos;
    private final AtomicBoolean tickQueued = new AtomicBoolean();

    private boolean active;
    private boolean inNextTuple;
    private long pauseNanos;
    private long quietSince;
    private boolean awaitingRoom;
    /** When a spout that awaits room first had any, or 0. */
    private long roomSince;

    SpoutExecutor(Host host, List<Integer> taskIds) {
        super(host, taskIds);
        taskIds.forEach(id -> tasks.add(new SpoutTask(this, id)));
        spouts = tasks.toArray(new SpoutTask[0]);
        long limit = Calls.number(conf.get(Config.TOPOLOGY_MAX_SPOUT_PENDING), 0) * spouts.length;
        maxPending = limit > 0 ? limit : Runtime.getRuntime().maxMemory() / HEAP_BYTES_PER_TREE;
        // A longer pause is honoured, since each call of nextTuple may be a request that costs money.
        configuredPauseNanos = TimeUnit.MILLISECONDS.toNanos(Math.max(Calls.number(conf.get("topology.sleep.spout.wait.strategy.time.ms"), 0),
            Calls.number(conf.get("topology.spout.wait.progressive.level3.sleep.millis"), 0)));
        boolean separate = Adapter.hasAckThread(conf);
        ackInbox = separate ? new Inbox<>() : inbox;
        ackThread = separate ? Calls.daemon(thread.getName() + "-acks", this::runAckThread) : null;
    }

    @Override
    Inbox<AckBatch> inbox() {
        return inbox;
    }

    /** Queues acks. Any thread may call it. */
    void deliver(AckBatch acks) {
        ackInbox.add(acks);
    }

    boolean isInNextTuple() {
        return inNextTuple;
    }

    @Override
    boolean isIdle() {
        return times.state() == LoadTimes.State.IDLE && !active && ackInbox.isEmpty();
    }

    long pending() {
        long pending = 0;
        for (SpoutTask task : spouts) {
            pending += task.tracker.pending();
        }
        return pending;
    }

    @Override
    void loop() {
        if (ackThread != null) {
            ackThread.start();
        }
        if (timeoutMillis() > 0) {
            host.every(timeoutMillis() / AckTracker.TICKS_PER_TIMEOUT, () -> {
                if (!tickQueued.getAndSet(true)) {
                    deliver(TIMEOUT_TICK);
                }
            });
        }
        boolean congested = false;
        for (interrupted = true; true; ) {
            if (interrupted || congested) {
                if (!handleInterrupt()) {
                    return;
                }
                setActive(host.isActive());
                congested = isCongested();
            }
            if (ackThread == null) {
                applyAcks();
            }
            step(congested);
        }
    }

    private void step(boolean congested) {
        long room = maxPending - pending();
        if (!active || host.hasCrashed()) {
            park(LoadTimes.State.IDLE, true, 0);
        } else if (mustAwaitAcks(room)) {
            // The ack thread's wake may come before this one parks, so then the wait is bounded too.
            resume(park(LoadTimes.State.LIMITED, true, room <= 0 && ackThread == null ? 0 : MAX_ROOM_WAIT_NANOS));
        } else if (congested) {
            resume(park(LoadTimes.State.BLOCKED, true, 0));
        } else if (callNextTuple(room)) {
            pauseNanos = 0;
        } else {
            pause();
        }
    }

    /** A spout at a high limit waits briefly for a good deal of room. If it went on at each ack, its batches would shrink. */
    private boolean mustAwaitAcks(long room) {
        if (room <= 0) {
            awaitingRoom = maxPending >= MIN_LIMIT_TO_AWAIT_ROOM;
            roomSince = 0;
            return true;
        }
        if (awaitingRoom && room < maxPending / 4) {
            long now = System.nanoTime();
            roomSince = roomSince == 0 ? now : roomSince;
            return now - roomSince < MAX_ROOM_WAIT_NANOS;
        }
        awaitingRoom = false;
        return false;
    }

    /** A spout that has had to wait is a fast one. */
    private void resume(long now) {
        for (SpoutTask task : spouts) {
            task.outbox.noteWork(now, 2);
        }
    }

    private void setActive(boolean wanted) {
        if (wanted == active) {
            return;
        }
        active = wanted;
        for (SpoutTask task : spouts) {
            current = task;
            if (wanted) {
                task.spout.activate();
            } else {
                task.spout.deactivate();
            }
        }
    }

    /** Calls nextTuple until something else is due, and reports whether the last call has emitted. */
    private boolean callNextTuple(long room) {
        inNextTuple = true;
        long left = room;
        long emitted;
        do {
            emitted = 0;
            for (SpoutTask task : spouts) {
                long before = task.emits;
                current = task;
                task.spout.nextTuple();
                emitted += task.emits - before;
            }
            left -= emitted;
        } while (emitted > 0 && left > 0 && !interrupted && inbox.isEmpty());
        inNextTuple = false;
        return emitted > 0;
    }

    private void pause() {
        long now = System.nanoTime();
        if (pauseNanos == 0) {
            quietSince = now;
        }
        pauseNanos = Math.max(Math.min(2 * pauseNanos, now - quietSince > QUIET_NANOS ? QUIET_PAUSE_NANOS : PAUSE_NANOS), MIN_PAUSE_NANOS);
        park(LoadTimes.State.IDLE, true, configuredPauseNanos > PAUSE_NANOS ? configuredPauseNanos : pauseNanos);
    }

    private void applyAcks() {
        for (AckBatch acks = ackInbox.poll(); acks != null; acks = ackInbox.poll()) {
            if (acks == TIMEOUT_TICK) {
                tickQueued.set(false);
                for (SpoutTask task : spouts) {
                    current = task;
                    task.update(task.tracker::tick);
                }
            } else {
                apply(spouts[acks.spoutTask - spouts[0].id], acks);
            }
            // A spout that emits in ack would otherwise keep this loop going.
            if (interrupted && ackThread == null && !closing) {
                return;
            }
        }
    }

    private void apply(SpoutTask task, AckBatch acks) {
        current = task;
        task.update(() -> task.tracker.apply(acks));
        if (ackThread == null) {
            task.outbox.noteWork(System.nanoTime(), acks.count);
        }
    }

    private void runAckThread() {
        try {
            while (!closing) {
                applyAcks();
                if (times.state() == LoadTimes.State.LIMITED) {
                    wake();
                }
                ackInbox.await(true, 0, () -> closing);
            }
        } catch (Throwable e) {
            host.crash(current, e);
        }
    }

    /** Delivers the last acks. After a crash it fails the open trees, so that their source need not wait for a time-out. */
    @Override
    void beforeClose(boolean crashed) {
        if (ackThread != null) {
            ackInbox.wake();
            Calls.unchecked(() -> {
                ackThread.join();
                return null;
            });
        }
        applyAcks();
        for (int i = 0; crashed && i < spouts.length; i++) {
            spouts[i].update(spouts[i].tracker::failAll);
        }
    }
}
