package gale.host;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.storm.Config;
import org.apache.storm.hooks.ITaskHook;
import org.apache.storm.hooks.info.EmitInfo;
import org.apache.storm.task.TopologyContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a spout task and a bolt task have in common: an instance of user code, with its context and its outputs. */
abstract class Task {
    private static final Logger LOG = LoggerFactory.getLogger(Task.class);
    private static final int MAX_SAMPLE_CHARS = 64 << 10;

    final Host host;
    final Executor executor;
    final int id;
    final String component;
    final Map<String, Object> conf;
    final ErrorReporter errors;
    final Outbox outbox;
    final Histogram latency = new Histogram();
    final UserMetrics metrics = new UserMetrics(this);

    /** These are set before the task opens. */
    TopologyContext context;
    Collection<ITaskHook> hooks;
    volatile Route[] routes = {};

    private final boolean debug;
    private final Map<String, Route> routeById = new HashMap<>();
    private Route lastRoute;
    /** The percentage of emits that go to the event log. */
    private volatile double samplingPercent;

    Task(Executor executor, int id) {
        this.executor = executor;
        this.id = id;
        host = executor.host;
        component = executor.component;
        conf = executor.conf;
        debug = Calls.flag(conf.get(Config.TOPOLOGY_DEBUG));
        errors = new ErrorReporter(host.link, id);
        outbox = new Outbox(this);
        host.flusher.add(outbox);
    }

    /** Makes the instance of user code, its context and its groupings. */
    final void connect() {
        List<Route> all = new ArrayList<>();
        for (Stream stream : host.graph.streams) {
            if (stream.component.equals(component)) {
                all.add(new Route(this, stream, all.size()));
                routeById.put(stream.id, all.get(all.size() - 1));
            }
        }
        routes = all.toArray(routes);
        lastRoute = routes[0];
        context = host.adapter.newContext(this);
        instantiate();
        hooks = host.adapter.hooksOf(this);
    }

    abstract void instantiate();

    abstract Object instance();

    /** Calls open or prepare. */
    abstract void open();

    /** Calls close or cleanup. */
    abstract void close();

    /** Returns a number that changes whenever the task finishes some work. */
    abstract long progress();

    abstract void addStats(Message stats);

    /** Returns null if the stream is not declared, and the release of Storm drops such a tuple. */
    final Route route(String streamId) {
        Route route = lastRoute;
        if (route.stream.id == streamId) {
            return route;
        }
        route = routeById.get(streamId);
        if (route != null) {
            lastRoute = route;
        } else if (Adapter.checksStreams()) {
            throw new IllegalArgumentException("Unknown stream ID: " + streamId);
        }
        return route;
    }

    final void setSamplingPercent(double percent) {
        samplingPercent = percent;
    }

    /** Follows each emit, outside the outbox's monitor. */
    final void afterEmit(Route route, Object messageId, List<Object> values, List<Integer> tasks) {
        if (debug || samplingPercent > 0 || !hooks.isEmpty()) {
            observeEmit(route.stream.id, messageId, values, tasks);
        }
        outbox.backpressure.afterEmit(outbox);
    }

    private void observeEmit(String stream, Object messageId, List<Object> values, List<Integer> tasks) {
        if (debug) {
            LOG.info("Emitting Tuple: taskId={} componentId={} stream={} values={}", id, component, stream, values);
        }
        if (100 * ThreadLocalRandom.current().nextDouble() < samplingPercent && !stream.equals(Graph.METRICS_STREAM)) {
            List<String> texts = new ArrayList<>();
            values.forEach(value -> texts.add(textOf(value, MAX_SAMPLE_CHARS / values.size())));
            host.link.send("Sample", new Message().put("Task", id).put("Stream", stream).put("Values", texts)
                .put("MessageID", messageId == null ? "" : textOf(messageId, MAX_SAMPLE_CHARS)));
        }
        for (ITaskHook hook : hooks) {
            hook.emit(new EmitInfo(values, stream, id, tasks));
        }
    }

    /** Describes a user's value for an operator. A task must not crash because it is being watched. */
    static String textOf(Object value, int maxChars) {
        try {
            String text = String.valueOf(value);
            return text.substring(0, Math.min(text.length(), maxChars));
        } catch (RuntimeException | StackOverflowError e) {
            return value.getClass().getName();
        }
    }

    /** Sends the task's metrics to the metrics consumers. */
    final void emitMetrics(List<Object> values) {
        synchronized (outbox) {
            outbox.emit(routeById.get(Graph.METRICS_STREAM), Outbox.NOT_DIRECT, null, 0, values);
            outbox.flush();
        }
    }
}
