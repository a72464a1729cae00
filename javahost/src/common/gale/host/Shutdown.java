package gale.host;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.slf4j.LoggerFactory;

/**
 * Ends the JVM, when the worker asks for that or after an exception.
 *
 * <p>As on Storm, an exception in one task ends all tasks of the JVM. User code counts on that: it leaves threads, connections
 * and static state behind, and registers metrics that cannot be registered twice. The worker starts a new JVM.
 */
final class Shutdown {
    private static final int EXIT_CRASHED = 1;
    /** How long a call of user code may go on, first by itself and then after an interrupt. */
    private static final long RETURN_MILLIS = 100;
    /** How long the bolts, and then the spouts, may take to close. The worker kills a JVM that takes too long for it. */
    private static final long CLOSE_MILLIS = 3000;

    private final Link link;
    private final AtomicBoolean crashed = new AtomicBoolean();
    private final CountDownLatch requested = new CountDownLatch(1);
    private volatile Host host;
    /** Is freed so that an OutOfMemoryError can be reported. */
    private volatile byte[] reserve = new byte[1 << 20];

    Shutdown(Link link) {
        this.link = link;
    }

    /** Also covers System.exit in user code, and exceptions in the user's own threads. */
    void install() {
        Runtime.getRuntime().addShutdownHook(new Thread(this::closeAll, "gale-shutdown"));
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            if (!Adapter.isHarmless(error)) {
                crash(null, error);
            }
        });
        // The thread is started now, since a JVM without memory may be unable to start one.
        new Thread(() -> {
            Calls.unchecked(() -> requested.await(Long.MAX_VALUE, TimeUnit.NANOSECONDS));
            System.exit(crashed.get() ? EXIT_CRASHED : 0);
        }, "gale-exit").start();
    }

    void setHost(Host host) {
        this.host = host;
    }

    boolean hasCrashed() {
        return crashed.get();
    }

    void request() {
        requested.countDown();
    }

    /** Reports the first exception, and ends the JVM. task is null if it is not known. */
    void crash(Task task, Throwable cause) {
        if (requested.getCount() == 0 || crashed.getAndSet(true)) {
            return;
        }
        reserve = null;
        try {
            String where = task == null ? "in thread \"" + Thread.currentThread().getName() + "\": " : "";
            link.send("Crash", new Message().put("Task", task == null ? 0 : task.id).put("Message", where + ErrorReporter.describe(cause)));
            LoggerFactory.getLogger(Shutdown.class).error("The JVM ends after an exception, and the worker will start a new one", cause);
        } finally {
            if (host != null) {
                host.executors.forEach(Executor::interrupt);
            }
            request();
        }
    }

    private void closeAll() {
        // Without a request, user code has called System.exit.
        crashed.compareAndSet(false, requested.getCount() > 0);
        Host closing = host;
        if (closing == null) {
            return;
        }
        // The spouts close last, so that they get what the bolts ack as they close.
        close(closing.executors.stream().filter(BoltExecutor.class::isInstance).collect(Collectors.toList()));
        close(closing.executors.stream().filter(SpoutExecutor.class::isInstance).collect(Collectors.toList()));
        link.send("Report", closing.reporter.report());
        closing.adapter.stop();
    }

    private static void close(List<Executor> executors) {
        for (Executor executor : executors) {
            executor.closing = true;
            executor.interrupt();
        }
        join(executors, RETURN_MILLIS);
        executors.stream().filter(executor -> !executor.isClosingTasks()).forEach(executor -> executor.thread.interrupt());
        join(executors, RETURN_MILLIS);
        for (Executor executor : executors) {
            if (!executor.isClosingTasks()) {
                executor.closer = Calls.daemon(executor.thread.getName() + "-close", () -> executor.closeTasks(false));
                executor.closer.start();
            }
        }
        join(executors, CLOSE_MILLIS);
    }

    private static void join(List<Executor> executors, long millis) {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        for (Executor executor : executors) {
            Calls.unchecked(() -> {
                TimeUnit.NANOSECONDS.timedJoin(executor.closer, deadline - System.nanoTime());
                return null;
            });
        }
    }
}
