package gale.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.storm.metric.api.CountMetric;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.metric.api.MultiCountMetric;
import org.apache.storm.tuple.Values;

/**
 * Reads the metrics that a task has registered, for the metrics consumers and for the worker. All are read on the executor's
 * thread, since a gauge may use an object that is not thread-safe, such as a Kafka consumer.
 */
final class UserMetrics {
    private static final int MAX_METRICS = 10_000;
    private static final int MAX_NAME_CHARS = 256;
    private static final int MAX_DEPTH = 4;
    private static final long READ_MILLIS = 2000;
    /** Gauges that are slow, such as those that ask a broker, get at most one part in this many of the task's time. */
    private static final int TIME_SHARE = 200;

    /** The metrics of API v1, by their interval in seconds, their task and their name. The context fills it. */
    final Map<Integer, Map<Integer, Map<String, IMetric>>> registered = new HashMap<>();

    private final Task task;
    private final Map<String, Double> latest = new ConcurrentHashMap<>();
    private long nextReadAt = System.nanoTime();

    UserMetrics(Task task) {
        this.task = task;
    }

    /** Is called once the task has opened. */
    void start() {
        task.host.adapter.startBuiltInMetrics(task);
        registered.forEach((secs, byTask) -> task.executor.every(TimeUnit.SECONDS.toMillis(secs), () -> readV1(secs, byTask.get(task.id))));
        task.executor.every(READ_MILLIS, this::readRegistry);
    }

    Map<String, Double> snapshot() {
        return latest;
    }

    private void readV1(int secs, Map<String, IMetric> metrics) {
        task.executor.current = task;
        List<IMetricsConsumer.DataPoint> points = new ArrayList<>();
        metrics.forEach((name, metric) -> {
            Object value = metric.getValueAndReset();
            if (value != null) {
                points.add(Adapter.newDataPoint(name, value, metric));
                // Reading resets a count, and Prometheus wants the total.
                record(name, value, metric instanceof CountMetric || metric instanceof MultiCountMetric, 0);
            }
        });
        sendToConsumers(secs, points);
    }

    void sendToConsumers(int secs, List<IMetricsConsumer.DataPoint> points) {
        if (!points.isEmpty() && !task.host.graph.consumers.isEmpty()) {
            long now = TimeUnit.MILLISECONDS.toSeconds(System.currentTimeMillis());
            task.emitMetrics(new Values(new IMetricsConsumer.TaskInfo(task.host.hostName, task.host.port, task.component, task.id, now, secs), points));
        }
    }

    private void readRegistry() {
        long started = System.nanoTime();
        if (started - nextReadAt >= 0) {
            task.host.adapter.readRegistry(task, (name, value) -> record(name, value, false, 0));
            nextReadAt = started + TIME_SHARE * Math.min(System.nanoTime() - started, TimeUnit.SECONDS.toNanos(1));
        }
    }

    private void record(String name, Object value, boolean isIncrement, int depth) {
        if (value instanceof Map && depth < MAX_DEPTH) {
            ((Map<?, ?>) value).forEach((key, part) -> record(name + "." + key, part, isIncrement, depth + 1));
        } else if (value instanceof Number && !name.startsWith("__") && name.length() <= MAX_NAME_CHARS
            && (latest.size() < MAX_METRICS || latest.containsKey(name))) {
            latest.merge(name, ((Number) value).doubleValue(), (before, now) -> isIncrement ? before + now : now);
        }
    }
}
