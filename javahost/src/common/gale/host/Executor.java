package gale.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.storm.Config;
import org.apache.storm.ICredentialsListener;
import org.apache.storm.hooks.ITaskHook;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A thread that runs some tasks of one component. As on Storm, they share it and the context's executor data. */
abstract class Executor {
    private static final Logger LOG = LoggerFactory.getLogger(Executor.class);
    private static final int DEFAULT_TIMEOUT_SECS = 30;

    final Host host;
    final String component;
    final Map<String, Object> conf;
    final List<Task> tasks = new ArrayList<>();
    final Map<String, Object> executorData = new HashMap<>();
    final LoadTimes times = new LoadTimes();
    final Thread thread;

    /** Asks the thread to return to its loop. The thread tests it after every call of user code. */
    volatile boolean interrupted;
    volatile boolean closing;
    volatile boolean opening;
    /** The task whose code runs, or ran last. An exception is shown as its error. */
    Task current;
    /** The thread that closes the tasks. It is the executor's own, unless that is stuck. */
    Thread closer;

    private final Queue<Runnable> actions = new ConcurrentLinkedQueue<>();
    private final List<Task> opened = new ArrayList<>();
    private final AtomicBoolean closed = new AtomicBoolean();
    private volatile long aliveSigns;

    Executor(Host host, List<Integer> taskIds) {
        this.host = host;
        component = host.graph.componentOf(taskIds.get(0));
        conf = host.adapter.componentConf(host.graph.common(component));
        // Log patterns and dashboards know Storm's names.
        thread = new Thread(this::run, component + "-executor[" + taskIds.get(0) + ", " + taskIds.get(taskIds.size() - 1) + "]");
        closer = thread;
    }

    abstract Inbox<?> inbox();

    /** Runs the tasks until the executor closes. */
    abstract void loop();

    /** Reports whether the executor has no input, and no call of user code under way. */
    abstract boolean isIdle();

    /** Is called on the executor's thread before its tasks close. crashed says that the JVM ends with an error. */
    void beforeClose(boolean crashed) {
    }

    final void wake() {
        inbox().wake();
    }

    final void interrupt() {
        interrupted = true;
        wake();
    }

    /** Has the executor's thread run an action between two calls of user code. */
    final void submit(Runnable action) {
        actions.add(action);
        interrupt();
    }

    /** Is like submit at each interval. The action does not pile up while the thread is stuck. */
    final void every(long millis, Runnable action) {
        AtomicBoolean waiting = new AtomicBoolean();
        host.every(millis, () -> {
            if (!waiting.getAndSet(true)) {
                submit(() -> {
                    waiting.set(false);
                    action.run();
                });
            }
        });
    }

    /** Returns the message time-out, or 0 if there is none. */
    final long timeoutMillis() {
        boolean enabled = host.tracksTuples && !"false".equals(String.valueOf(conf.get(Config.TOPOLOGY_ENABLE_MESSAGE_TIMEOUTS)));
        return enabled ? TimeUnit.SECONDS.toMillis(Calls.number(conf.get(Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS), DEFAULT_TIMEOUT_SECS)) : 0;
    }

    /** Notes that a long call of user code is not stuck. */
    final void noteAlive() {
        aliveSigns++;
    }

    final long progress() {
        return aliveSigns + tasks.stream().mapToLong(Task::progress).sum();
    }

    private void run() {
        try {
            while (!host.isActive() && !closing) {
                inbox().await(false, 0, () -> host.isActive() || closing);
            }
            if (!closing) {
                openTasks();
                loop();
            }
        } catch (Throwable e) {
            // The interrupt that ends a blocked call at the close is no crash.
            if (!closing) {
                host.crash(current, e);
            }
        }
        times.enter(LoadTimes.State.IDLE);
        while (!closing) {
            inbox().await(false, 0, () -> closing);
        }
        Thread.interrupted();
        closeTasks(true);
    }

    /** As on Storm, this waits for the topology's first activation. */
    private void openTasks() {
        opening = true;
        times.enter(LoadTimes.State.WORKING);
        for (Task task : tasks) {
            current = task;
            task.connect();
            giveCredentials(task);
            task.open();
            synchronized (opened) {
                opened.add(task);
            }
        }
        host.adapter.afterOpen(this);
        tasks.forEach(task -> task.metrics.start());
        opening = false;
    }

    final void giveCredentials(Task task) {
        if (task.instance() instanceof ICredentialsListener) {
            ((ICredentialsListener) task.instance()).setCredentials(host.credentials());
        }
    }

    /** Runs the actions that are due, and reports whether the executor goes on. */
    final boolean handleInterrupt() {
        interrupted = false;
        for (Runnable action = actions.poll(); action != null && !closing; action = actions.poll()) {
            action.run();
        }
        return !closing;
    }

    /** Reports whether a task must wait for credit. If so, the executor is woken when that changes. */
    final boolean isCongested() {
        for (int i = 0; i < tasks.size(); i++) {
            if (tasks.get(i).outbox.backpressure.watch()) {
                return true;
            }
        }
        return false;
    }

    /** Flushes the tasks, and waits as {@link Inbox#await} does. It returns the time at which it woke. */
    final long park(LoadTimes.State why, boolean forItems, long nanos) {
        for (int i = 0; i < tasks.size(); i++) {
            tasks.get(i).outbox.flush();
        }
        times.enter(why);
        inbox().await(forItems, nanos, () -> interrupted || why == LoadTimes.State.BLOCKED && !isCongested());
        return times.enter(LoadTimes.State.WORKING);
    }

    /** Waits for credit within an emit, on any thread. */
    final void waitInEmit(Credit credit) {
        boolean own = Thread.currentThread() == thread;
        if (own) {
            times.enter(LoadTimes.State.BLOCKED);
        }
        credit.awaitRoom();
        noteAlive();
        if (own) {
            times.enter(LoadTimes.State.WORKING);
            afterWaitInEmit();
        }
    }

    void afterWaitInEmit() {
    }

    /** Closes the tasks, once. Another thread does so only if the executor's own is stuck, as on Storm. */
    final void closeTasks(boolean onOwnThread) {
        if (closed.getAndSet(true)) {
            return;
        }
        List<Task> toClose;
        synchronized (opened) {
            toClose = new ArrayList<>(opened);
        }
        if (onOwnThread && toClose.size() == tasks.size()) {
            logFailure(() -> beforeClose(host.hasCrashed()));
        }
        for (Task task : toClose) {
            logFailure(() -> {
                task.hooks.forEach(ITaskHook::cleanup);
                task.close();
                task.outbox.flush();
            });
        }
    }

    final boolean isClosingTasks() {
        return closed.get();
    }

    private void logFailure(Runnable step) {
        try {
            step.run();
        } catch (Throwable e) {
            LOG.error("A task of \"{}\" has failed while it closed", component, e);
        }
    }
}
