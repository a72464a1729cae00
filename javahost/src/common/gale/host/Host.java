package gale.host;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;

/** The Java tasks of one worker, and what they share. */
final class Host {
    private static final int LOG_LEVEL_POLL_MILLIS = 1000;

    final Link link;
    final Adapter adapter;
    final Graph graph;
    final Flusher flusher = new Flusher();
    final List<Executor> executors = new ArrayList<>();
    final Reporter reporter;
    final String hostName;
    final int port;
    final int inboxTuples;
    /** Is false if the topology has no ackers. */
    final boolean tracksTuples;

    private final Shutdown shutdown;
    private final Map<Integer, Task> tasks = new HashMap<>();
    private final LogLevels logLevels = new LogLevels();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(body -> Calls.daemon("gale-timer", body));
    private volatile boolean active;
    private volatile Map<String, String> credentials = Collections.emptyMap();

    Host(Link link, Shutdown shutdown, Message start) {
        this.link = link;
        this.shutdown = shutdown;
        hostName = start.text("Host");
        port = start.integer("Port");
        inboxTuples = start.integer("InboxTuples");
        adapter = new Adapter(start);
        graph = adapter.graph;
        tracksTuples = Calls.number(adapter.conf.get(Config.TOPOLOGY_ACKER_EXECUTORS), 1) > 0;
        for (Message range : start.parts("Executors")) {
            List<Integer> ids = Graph.tasksOf(range);
            String component = graph.componentOf(ids.get(0));
            if (graph.isJava(component)) {
                executors.add(graph.isSpout(component) ? new SpoutExecutor(this, ids) : new BoltExecutor(this, ids));
            }
        }
        if (adapter.needsSystemBolt()) {
            executors.add(new BoltExecutor(this, Collections.singletonList(Graph.SYSTEM_TASK)));
        }
        executors.forEach(executor -> executor.tasks.forEach(task -> tasks.put(task.id, task)));
        reporter = new Reporter(executors);
    }

    /** Runs the worker hooks, and starts the executors. They inherit the Subject that has the topology's credentials. */
    void start() {
        flusher.start();
        every(LOG_LEVEL_POLL_MILLIS, logLevels::apply);
        adapter.start(this, () -> executors.forEach(executor -> executor.thread.start()));
    }

    /** Returns null for a task outside this JVM. */
    Task localTask(int id) {
        return tasks.get(id);
    }

    boolean isActive() {
        return active;
    }

    Map<String, String> credentials() {
        return credentials;
    }

    /** Runs a short action at an interval, on the timer's thread. */
    void every(long millis, Runnable action) {
        long nanos = TimeUnit.MILLISECONDS.toNanos(Math.max(millis, 1));
        timer.scheduleAtFixedRate(() -> {
            try {
                action.run();
            } catch (Throwable e) {
                crash(null, e);
            }
        }, nanos, nanos, TimeUnit.NANOSECONDS);
    }

    void crash(Task task, Throwable cause) {
        shutdown.crash(task, cause);
    }

    boolean hasCrashed() {
        return shutdown.hasCrashed();
    }

    /** Takes the whole state of what an operator may change. */
    void control(Message control) {
        Map<String, String> wanted = new HashMap<>();
        control.part("Credentials").fields().forEach((name, secret) -> wanted.put(name, (String) secret));
        if (!wanted.equals(credentials)) {
            credentials = wanted;
            adapter.updateCredentials(wanted);
            for (Executor executor : executors) {
                // A task that has not begun to open gets the credentials when it does.
                if (executor.current != null) {
                    executor.submit(() -> executor.tasks.forEach(executor::giveCredentials));
                }
            }
        }
        logLevels.set(control.part("LogLevels"));
        adapter.updateAssignment(control.parts("Slots"));
        tasks.values().forEach(task -> task.setSamplingPercent(control.part("Sampling").number(task.component).doubleValue()));
        active = control.flag("Active");
        executors.forEach(Executor::interrupt);
    }

    /** Takes a frame of tuples, acks or credit from the worker. It never blocks. */
    void receive(byte kind, ByteBuffer frame) {
        int from = frame.getInt();
        int to = frame.getInt();
        if (kind == Frame.CREDIT) {
            tasks.get(from).outbox.release(to, frame.getInt(), frame.getInt());
        } else if (kind == Frame.ACKS) {
            ((SpoutExecutor) tasks.get(to).executor).deliver(AckBatch.decode(to, frame));
        } else {
            int count = frame.getInt();
            if (kind != Frame.TUPLES || count < 1 || count > Frame.MAX_OPAQUE_COUNT) {
                throw new IllegalArgumentException("the worker has sent a damaged frame");
            }
            Batch batch = new Batch(from, tasks.get(to), count);
            batch.encoded = frame;
            batch.encodedBytes = frame.remaining();
            ((BoltExecutor) batch.to.executor).deliver(batch, count);
        }
    }
}
