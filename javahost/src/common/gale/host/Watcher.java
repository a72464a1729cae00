package gale.host;

import java.util.Arrays;
import java.util.concurrent.TimeUnit;

/** Finds out for gale doctor what an executor does: how it spends its time, what it waits in, and whether it is stuck. */
final class Watcher {
    private static final long STUCK_NANOS = TimeUnit.SECONDS.toNanos(2);
    /** A task that takes less for a tuple cannot be waiting for another system, and is not disturbed by sampling. */
    private static final long MIN_SLOW_TUPLE_NANOS = TimeUnit.MICROSECONDS.toNanos(2);
    private static final int MAX_FRAMES = 32;

    private final Executor executor;
    private final long createdAt = System.nanoTime();

    private long lookedAt = createdAt;
    private long progress;
    private long worked;
    private long workedAtProgress;

    private long samples;
    private long waitingSamples;
    private String waitsIn = "";
    /** The stack of a stuck executor, or null. */
    private StackTraceElement[] stuck;

    Watcher(Executor executor) {
        this.executor = executor;
    }

    /** Is called for each report, before {@link #addTo}. */
    void look() {
        long now = System.nanoTime();
        long progressNow = executor.progress();
        long workedNow = executor.times.nanosIn(LoadTimes.State.WORKING);
        boolean working = executor.times.state() == LoadTimes.State.WORKING;
        // A spout may wait for input in nextTuple, but not while its tuples wait for their acks.
        boolean mayWait = executor instanceof SpoutExecutor && ((SpoutExecutor) executor).isInNextTuple() && ((SpoutExecutor) executor).pending() == 0;
        if (progressNow != progress || !working || mayWait) {
            workedAtProgress = workedNow;
        }
        stuck = workedNow - workedAtProgress > STUCK_NANOS ? executor.thread.getStackTrace() : null;
        long busy = workedNow - worked;
        if (working && executor instanceof BoltExecutor && 2 * busy > now - lookedAt && busy > (progressNow - progress) * MIN_SLOW_TUPLE_NANOS) {
            sample();
        }
        lookedAt = now;
        progress = progressNow;
        worked = workedNow;
    }

    private void sample() {
        boolean runnable = executor.thread.getState() == Thread.State.RUNNABLE;
        StackTraceElement[] stack = executor.thread.getStackTrace();
        if (stack.length == 0 || executor.times.state() != LoadTimes.State.WORKING) {
            return;
        }
        samples++;
        // A thread that waits for a socket or a file counts as runnable, within a native method.
        if (!runnable || stack[0].isNativeMethod() && stack[0].getClassName().matches("(java|sun)\\.(net|nio|io)\\..*")) {
            waitingSamples++;
            waitsIn = lastCall(stack);
        }
    }

    /** Names the innermost method that is not the JDK's, and the method that it has called. */
    static String lastCall(StackTraceElement[] stack) {
        for (int i = 0; i < stack.length; i++) {
            if (!stack[i].getClassName().matches("(javax?|jdk|sun)\\..*")) {
                return i == 0 ? nameOf(stack[0]) : nameOf(stack[i - 1]) + ", called by " + nameOf(stack[i]);
            }
        }
        return stack.length == 0 ? "" : nameOf(stack[0]);
    }

    private static String nameOf(StackTraceElement frame) {
        return frame.getClassName().substring(frame.getClassName().lastIndexOf('.') + 1) + "." + frame.getMethodName();
    }

    void addTo(Message stats, Task task) {
        LoadTimes times = executor.times;
        long blocked = times.nanosIn(LoadTimes.State.BLOCKED);
        // As for Go tasks, a bolt's working time includes its waits for credit.
        long working = times.nanosIn(LoadTimes.State.WORKING) + (executor instanceof BoltExecutor ? blocked : 0);
        stats.put("Opening", executor.opening).put("Load", new Message()
            .put("ElapsedNanos", System.nanoTime() - createdAt).put("Working", working).put("Blocked", blocked)
            .put("Limited", times.nanosIn(LoadTimes.State.LIMITED))
            .put("StackSamples", samples).put("WaitingSamples", waitingSamples).put("WaitsIn", waitsIn));
        if (stuck != null && task == executor.current) {
            StringBuilder text = new StringBuilder();
            Arrays.stream(stuck).limit(MAX_FRAMES).forEach(frame -> text.append(frame).append('\n'));
            stats.put("Stack", text.toString()).put("StuckIn", lastCall(stuck));
        }
    }
}
