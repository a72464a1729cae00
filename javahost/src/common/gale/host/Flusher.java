package gale.host;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Sends what a task has buffered before it blocked in user code. Its thread is parked while no task buffers anything. */
final class Flusher {
    static final long DELAY_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
    /** The thread goes on this many rounds after the last buffered tuple, so that a busy task need not wake it each time. */
    private static final int IDLE_ROUNDS = 20;

    private final List<Outbox> outboxes = new CopyOnWriteArrayList<>();
    private final Thread thread = Calls.daemon("gale-flusher", this::run);
    private volatile boolean parked;

    void add(Outbox outbox) {
        outboxes.add(outbox);
    }

    void start() {
        thread.start();
    }

    /** Makes sure that the thread runs. The caller has marked its outbox as buffering. */
    void wake() {
        if (parked) {
            parked = false;
            LockSupport.unpark(thread);
        }
    }

    private void run() {
        for (int idleRounds = 0; !Thread.interrupted(); idleRounds = flushStalled() ? 0 : idleRounds + 1) {
            if (idleRounds > IDLE_ROUNDS) {
                parked = true;
                if (!flushStalled()) {
                    LockSupport.park(this);
                }
                parked = false;
                idleRounds = 0;
            }
            LockSupport.parkNanos(this, DELAY_NANOS);
        }
    }

    /** Reports whether any outbox was buffering. */
    private boolean flushStalled() {
        long now = System.nanoTime();
        boolean any = false;
        for (Outbox outbox : outboxes) {
            any |= outbox.flushIfStalled(now);
        }
        return any;
    }
}
