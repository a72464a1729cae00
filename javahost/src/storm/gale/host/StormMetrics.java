package gale.host;

import com.codahale.metrics.Counter;
import com.codahale.metrics.Counting;
import com.codahale.metrics.Gauge;
import com.codahale.metrics.Metered;
import com.codahale.metrics.Metric;
import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Sampling;
import com.codahale.metrics.SharedMetricRegistries;
import com.codahale.metrics.Snapshot;
import com.codahale.metrics.Timer;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import org.apache.storm.Config;
import org.apache.storm.cluster.DaemonType;
import org.apache.storm.metric.MetricsConsumerBolt;
import org.apache.storm.metric.SystemBolt;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.metric.filter.FilterByMetricName;
import org.apache.storm.metric.util.DataPointExpander;
import org.apache.storm.metrics2.SimpleGauge;
import org.apache.storm.metrics2.StormMetricRegistry;
import org.apache.storm.task.IBolt;
import org.apache.storm.task.WorkerTopologyContext;
import org.slf4j.LoggerFactory;

/** Storm's metrics API v2 with its reporters, and the system bolts through which metrics reach the consumers of API v1. */
final class StormMetrics {
    private static final String USER_PREFIX = "storm.topology.";
    private static final int DEFAULT_INTERVAL_SECS = 60;
    private static final int DEFAULT_RETAINED_TUPLES = 100;
    private static final int BUILT_IN_MILLIS = 1000;
    private static final double NANOS_PER_MILLI = 1e6;
    /** Of the gauges that KafkaSpout has for each partition, these each ask a broker and do not make its lag. */
    private static final String COSTLY_GAUGES = "kafkaOffset\\..*/(total\\w+|spoutLag|earliestTimeOffset|recordsInPartition)";
    private static final Method DIMENSIONS = Release.method(IMetric.class, "getDimensions", 0);

    /** Its methods are static up to Storm 2.0. */
    final StormMetricRegistry stormRegistry = new StormMetricRegistry();

    private final Map<String, Object> conf;
    private final int port;
    private final MetricRegistry registry;
    private final Set<String> unreadable = ConcurrentHashMap.newKeySet();
    private final Method start = Release.method(StormMetricRegistry.class, "start", 2);

    StormMetrics(Map<String, Object> conf, int port) {
        this.conf = conf;
        this.port = port;
        Field field = Arrays.stream(StormMetricRegistry.class.getDeclaredFields()).filter(f -> f.getType() == MetricRegistry.class).findFirst().get();
        field.setAccessible(true);
        registry = (MetricRegistry) Calls.unchecked(() -> field.get(stormRegistry));
    }

    /** From Storm 2.3 on, the built-in metrics are of API v2. */
    private boolean hasBuiltInV2() {
        return start.getParameterTypes()[1] == int.class;
    }

    void start() {
        Calls.unchecked(() -> start.invoke(stormRegistry, conf, hasBuiltInV2() ? (Object) port : DaemonType.WORKER));
        SharedMetricRegistries.add("worker-metrics-registry", registry);
    }

    void stop() {
        Release.call(stormRegistry, "stop");
    }

    /** Reports whether a consumer or a reporter wants Storm's own metrics. Otherwise they would only cost time. */
    boolean hasReaders(Graph graph) {
        return !graph.consumers.isEmpty() || Arrays.asList("topology.metrics.reporters", "storm.metrics.reporters").stream()
            .anyMatch(key -> conf.get(key) instanceof Collection && !((Collection<?>) conf.get(key)).isEmpty());
    }

    /** Makes the bolt with the JVM's metrics, or that of a consumer. */
    @SuppressWarnings("unchecked")
    static IBolt newSystemBolt(Map<String, Object> conf, Graph graph, String component) {
        if (component.equals(Graph.SYSTEM)) {
            return new SystemBolt();
        }
        // The id is a prefix, the class, and from the second use of a class on its number.
        String[] classAndUse = (component.replaceFirst("^__metrics_?", "") + "#1").split("#");
        Message spec = new Message(((List<Map<String, Object>>) conf.get(Config.TOPOLOGY_METRICS_CONSUMER_REGISTER)).stream()
            .filter(entry -> classAndUse[0].equals(entry.get("class"))).skip(Integer.parseInt(classAndUse[1]) - 1).findFirst().get());
        Map<String, Object> fields = spec.fields();
        return Release.construct(MetricsConsumerBolt.class, Arrays.asList(classAndUse[0], fields.get("argument"),
            (int) Calls.number(fields.get("max.retain.metric.tuples"), DEFAULT_RETAINED_TUPLES),
            new FilterByMetricName((List<String>) fields.get("whitelist"), (List<String>) fields.get("blacklist")),
            new DataPointExpander(spec.flag("expandMapType"), spec.has("metricNameSeparator") ? spec.text("metricNameSeparator") : ".")));
    }

    /** metric is null for a value that does not come from API v1. */
    static IMetricsConsumer.DataPoint newDataPoint(String name, Object value, IMetric metric) {
        if (DIMENSIONS == null) {
            return new IMetricsConsumer.DataPoint(name, value);
        }
        // Kryo knows HashMap, and not the empty map that Storm would put there.
        Map<?, ?> dimensions = metric == null ? Collections.emptyMap() : (Map<?, ?>) Calls.unchecked(() -> DIMENSIONS.invoke(metric));
        return Release.construct(IMetricsConsumer.DataPoint.class, Arrays.asList(name, value, new HashMap<>(dimensions)));
    }

    /** Gives the consumers and the reporters a task's counts and latencies, under Storm's names. */
    void startBuiltIn(Task task) {
        if (!hasReaders(task.host.graph)) {
            return;
        }
        BuiltInMetrics builtIn = new BuiltInMetrics(task);
        if (!hasBuiltInV2()) {
            int secs = (int) Calls.number(conf.get(Config.TOPOLOGY_BUILTIN_METRICS_BUCKET_SIZE_SECS), DEFAULT_INTERVAL_SECS);
            task.executor.every(TimeUnit.SECONDS.toMillis(secs), () -> task.metrics.sendToConsumers(secs, builtIn.takeDataPoints()));
        }
        BuiltInMetrics forRegistry = new BuiltInMetrics(task);
        Map<String, Metric> registered = new HashMap<>();
        task.host.every(BUILT_IN_MILLIS, () -> forRegistry.takeChanges((name, key, stream, value) -> {
            // Older releases have only counters, and name them without the stream.
            String full = hasBuiltInV2() ? name + "-" + key : BuiltInMetrics.OLD_V2_NAMES.get(name);
            if (full != null) {
                publish(registered, task, full, stream, value);
            }
        }));
        if (Calls.flag(conf.get("topology.enable.v2.metrics.tick"))) {
            int secs = (int) Calls.number(conf.get("topology.v2.metrics.tick.interval.seconds"), DEFAULT_INTERVAL_SECS);
            task.executor.every(TimeUnit.SECONDS.toMillis(secs), () -> {
                List<IMetricsConsumer.DataPoint> points = new ArrayList<>();
                read(task, true, (name, value) -> points.add(newDataPoint(name, value, null)));
                task.metrics.sendToConsumers(secs, points);
            });
        }
    }

    @SuppressWarnings("unchecked")
    private void publish(Map<String, Metric> registered, Task task, String name, String stream, Number value) {
        WorkerTopologyContext context = task.host.adapter.workerContext();
        Metric metric = registered.computeIfAbsent(name + " " + stream, absent -> (Metric) Calls.unchecked(() -> value instanceof Long
            ? StormMetricRegistry.class.getMethod("counter", String.class, WorkerTopologyContext.class, String.class, Integer.class, String.class)
                .invoke(stormRegistry, name, context, task.component, task.id, stream)
            : stormRegistry.gauge(0.0, name, context.getStormId(), task.component, task.id, port)));
        if (metric instanceof Counter) {
            ((Counter) metric).inc(value.longValue());
        } else {
            ((SimpleGauge<Double>) metric).set(value.doubleValue());
        }
    }

    /** Reads a task's metrics: all of them for the consumers, or else those of the user for the worker. */
    void read(Task task, boolean forConsumers, BiConsumer<String, Object> reader) {
        // A name in the registry ends in the task, the port and the name that it was registered under.
        String marker = "." + task.id + "." + port + "-";
        registry.getMetrics().forEach((longName, metric) -> {
            int at = longName.indexOf(marker);
            String name = at < 0 ? null : longName.substring(at + marker.length());
            if (name != null && (forConsumers || longName.startsWith(USER_PREFIX) && !name.matches(COSTLY_GAUGES))) {
                try {
                    read(name, metric, reader);
                } catch (RuntimeException e) {
                    // Storm might never have called this gauge, so it must not crash the task.
                    if (unreadable.add(longName)) {
                        LoggerFactory.getLogger(StormMetrics.class).warn("The metric {} cannot be read; this is logged once", longName, e);
                    }
                }
            }
        });
    }

    private static void read(String name, Metric metric, BiConsumer<String, Object> reader) {
        if (metric instanceof Gauge) {
            Object value = ((Gauge<?>) metric).getValue();
            if (value instanceof Number) {
                reader.accept(name, value);
            }
        } else if (metric instanceof Counting) {
            reader.accept(metric instanceof Counter ? name : name + ".count", ((Counting) metric).getCount());
        }
        if (metric instanceof Metered) {
            Metered meter = (Metered) metric;
            reader.accept(name + ".m1_rate", meter.getOneMinuteRate());
            reader.accept(name + ".m5_rate", meter.getFiveMinuteRate());
            reader.accept(name + ".m15_rate", meter.getFifteenMinuteRate());
            reader.accept(name + ".mean_rate", meter.getMeanRate());
        }
        if (metric instanceof Sampling) {
            readSnapshot(name, ((Sampling) metric).getSnapshot(), metric instanceof Timer ? NANOS_PER_MILLI : 1, reader);
        }
    }

    private static void readSnapshot(String name, Snapshot snapshot, double unit, BiConsumer<String, Object> reader) {
        reader.accept(name + ".min", snapshot.getMin() / unit);
        reader.accept(name + ".max", snapshot.getMax() / unit);
        reader.accept(name + ".mean", snapshot.getMean() / unit);
        reader.accept(name + ".stddev", snapshot.getStdDev() / unit);
        for (String digits : Arrays.asList("50", "75", "95", "98", "99", "999")) {
            reader.accept(name + ".p" + digits, snapshot.getValue(Double.parseDouble("0." + digits)) / unit);
        }
    }
}
