package gale.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.metric.api.IMetricsConsumer;

/** Turns a task's counters into the built-in metrics that users' dashboards know from Storm. One reader uses an instance. */
final class BuiltInMetrics {
    /** The names that the counts have in API v2 before Storm 2.3. */
    static final Map<String, String> OLD_V2_NAMES = new HashMap<>();

    static {
        OLD_V2_NAMES.put("__emit-count", "emitted");
        OLD_V2_NAMES.put("__transfer-count", "transferred");
        OLD_V2_NAMES.put("__ack-count", "acked");
        OLD_V2_NAMES.put("__fail-count", "failed");
    }

    private static final double NANOS_PER_MILLI = 1e6;

    /** Gets the rise of a count as a Long, or a mean latency in milliseconds as a Double. key names the stream, and an input's source. */
    interface Reader {
        void read(String name, String key, String stream, Number value);
    }

    private final Task task;
    private final Map<String, Long> before = new HashMap<>();

    BuiltInMetrics(Task task) {
        this.task = task;
    }

    private long riseOf(String what, long total) {
        Long earlier = before.put(what, total);
        return total - (earlier == null ? 0 : earlier);
    }

    private void count(Reader reader, String name, String key, String stream, long total) {
        if (total > 0) {
            reader.read(name, key, stream, riseOf(name + " " + key, total));
        }
    }

    private Double mean(String what, long count, long sum, double unit) {
        long samples = riseOf(what + " samples", count);
        long rise = riseOf(what, sum);
        return samples == 0 ? null : Double.valueOf(rise / unit / samples);
    }

    private static void latency(Reader reader, String name, String key, String stream, Double mean) {
        if (mean != null) {
            reader.read(name, key, stream, mean);
        }
    }

    /** Reads what has changed since the last call. A latency is the task's, and the same for all of its streams. */
    void takeChanges(Reader reader) {
        Double latency = mean("latency", task.latency.count, task.latency.sumNanos, NANOS_PER_MILLI);
        for (Route route : task.routes) {
            String stream = route.stream.id;
            count(reader, "__emit-count", stream, stream, route.emitted);
            count(reader, "__transfer-count", stream, stream, route.transferred);
            count(reader, "__ack-count", stream, stream, route.acked);
            count(reader, "__fail-count", stream, stream, route.failed + route.timedOut);
            latency(reader, "__complete-latency", stream, stream, route.acked > 0 ? latency : null);
        }
        if (!(task instanceof BoltTask)) {
            return;
        }
        BoltTask bolt = (BoltTask) task;
        Double processing = mean("processing", bolt.processedCount, bolt.processedMillis, 1);
        for (Input input : bolt.inputs) {
            String stream = input.stream.id;
            String key = input.stream.component + ":" + stream;
            count(reader, "__execute-count", key, stream, input.executed);
            count(reader, "__ack-count", key, stream, input.acked);
            count(reader, "__fail-count", key, stream, input.failed);
            latency(reader, "__execute-latency", key, stream, input.executed > 0 ? latency : null);
            latency(reader, "__process-latency", key, stream, input.acked > 0 ? processing : null);
        }
    }

    /** Returns the changes in the form of API v1, where each metric is a map by stream. */
    List<IMetricsConsumer.DataPoint> takeDataPoints() {
        Map<String, HashMap<String, Number>> byName = new TreeMap<>();
        takeChanges((name, key, stream, value) -> byName.computeIfAbsent(name, absent -> new HashMap<>()).put(key, value));
        List<IMetricsConsumer.DataPoint> points = new ArrayList<>();
        byName.forEach((name, values) -> points.add(StormMetrics.newDataPoint(name, values, null)));
        return points;
    }
}
