package gale.host;

import backtype.storm.Config;
import backtype.storm.generated.ComponentCommon;
import backtype.storm.generated.StormTopology;
import backtype.storm.hooks.ITaskHook;
import backtype.storm.metric.api.IMetric;
import backtype.storm.metric.api.IMetricsConsumer;
import backtype.storm.spout.ISpout;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.GeneralTopologyContext;
import backtype.storm.task.IBolt;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.task.WorkerTopologyContext;
import backtype.storm.tuple.MessageId;
import backtype.storm.tuple.TupleImpl;
import backtype.storm.tuple.TupleImplExt;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import clojure.lang.Atom;
import com.alibaba.jstorm.client.spout.IAckValueSpout;
import com.alibaba.jstorm.client.spout.IFailValueSpout;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import org.slf4j.LoggerFactory;

/** Fits the host to JStorm 2. Its workers call no hooks, have no metrics consumers, and know no credentials. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class Adapter {
    private static final int DEFAULT_SHARED_THREADS = 4;

    final Map<String, Object> conf;
    final Graph graph;

    private final Message start;
    private final Map<String, Object> defaultResources;
    private final Map<String, Object> userResources = new HashMap<>();
    /** In JStorm, all tasks of a worker share it. */
    private final Map<String, Object> executorData = new HashMap<>();
    private final WorkerTopologyContext worker;

    Adapter(Message start) {
        this.start = start;
        conf = new HashMap<>(Utils.readStormConfig());
        conf.putAll((Map) readFile(start.text("ConfFile")));
        graph = new Graph((StormTopology) readFile(start.text("CodeFile")), start);
        int threads = (int) Calls.number(conf.get(Config.TOPOLOGY_WORKER_SHARED_THREAD_POOL_SIZE), DEFAULT_SHARED_THREADS);
        defaultResources = Collections.singletonMap(WorkerTopologyContext.SHARED_EXECUTOR, Executors.newFixedThreadPool(threads));
        worker = new WorkerTopologyContext(graph.topology, conf, graph.taskToComponent, graph.componentToTasks, graph.componentToStreamFields,
            start.text("TopologyID"), start.text("ResourceDir"), null, start.integer("Port"), graph.workerTasks,
            defaultResources, userResources) {
            @Override
            public String getPIDDir() {
                return start.text("PidDir");
            }
        };
    }

    private static Object readFile(String path) {
        return Components.deserialize(Calls.unchecked(() -> Files.readAllBytes(Paths.get(path))));
    }

    void start(Host host, Runnable startExecutors) {
        startExecutors.run();
    }

    void stop() {
    }

    void updateCredentials(Map<String, String> updated) {
    }

    void updateAssignment(List<Message> slots) {
    }

    Map<String, Object> componentConf(ComponentCommon common) {
        Map<String, Object> merged = new HashMap<>(conf);
        if (common.get_json_conf() != null) {
            merged.putAll((Map) Utils.from_json(common.get_json_conf()));
        }
        return merged;
    }

    WorkerTopologyContext workerContext() {
        return worker;
    }

    WorkerTopologyContext groupingContext(Task task) {
        return newContext(task);
    }

    /** The context gets no worker id, for which it would make directories among those of JStorm's supervisor. */
    TopologyContext newContext(Task task) {
        return new TopologyContext(graph.topology, conf, graph.taskToComponent, graph.componentToTasks, graph.componentToStreamFields,
            start.text("TopologyID"), start.text("ResourceDir"), null, task.id, start.integer("Port"), graph.workerTasks,
            defaultResources, userResources, executorData, task.metrics.registered, new Atom(false), null) {
            @Override
            public String getWorkerIdDir() {
                return System.getProperty("user.dir");
            }

            @Override
            public String getPIDDir() {
                return start.text("PidDir");
            }
        };
    }

    Collection<ITaskHook> hooksOf(Task task) {
        return Collections.emptyList();
    }

    void afterOpen(Executor executor) {
    }

    boolean needsSystemBolt() {
        return false;
    }

    IBolt newSystemBolt(String component) {
        throw new UnsupportedOperationException("JStorm has no system bolt " + component);
    }

    void startBuiltInMetrics(Task task) {
    }

    void readRegistry(Task task, BiConsumer<String, Object> reader) {
        ClientMetrics.read(task, reader);
    }

    static TupleImpl newTuple(GeneralTopologyContext context, List<Object> values, Stream stream, int from, MessageId id) {
        return new TupleImplExt(context, values, from, stream.id, id);
    }

    static OutputCollector newCollector(BoltTask task) {
        return new OutputCollector(new BoltCollector(task));
    }

    static SpoutOutputCollector newCollector(SpoutTask task) {
        return new SpoutOutputCollector(new SpoutCollector(task));
    }

    /** A key of one field has its bare hash, and a longer one that of a list. */
    static int taskIndexOfKey(List<Object> values, int[] keyFields, int tasks) {
        int hash = keyFields.length == 1 ? 0 : 1;
        for (int field : keyFields) {
            Object value = values.get(field);
            hash = 31 * hash + (value == null ? 0 : value.hashCode());
        }
        return Math.abs(hash % tasks);
    }

    static boolean shufflePrefersLocalTasks() {
        return true;
    }

    static boolean checksStreams() {
        return false;
    }

    /** JStorm sends a direct emit to its task, whether or not that subscribes. */
    static boolean checksDirectEmits() {
        return false;
    }

    static long tickMillis(Map<String, Object> conf) {
        return Calls.number(conf.get("topology.tick.tuple.freq.ms"), TimeUnit.SECONDS.toMillis(Calls.number(conf.get(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS), 0)));
    }

    static List<Object> tickValues(long millis) {
        return new Values((int) TimeUnit.MILLISECONDS.toSeconds(System.currentTimeMillis()));
    }

    static boolean hasAckThread(Map<String, Object> conf) {
        return !Calls.flag(conf.get("spout.single.thread")) && Calls.number(conf.get(Config.TOPOLOGY_MAX_SPOUT_PENDING), 0) != 1;
    }

    static boolean wantsValuesBack(ISpout spout) {
        return spout instanceof IAckValueSpout || spout instanceof IFailValueSpout;
    }

    static void tellWithValues(ISpout spout, Object messageId, List<Object> values, boolean acked) {
        if (acked && spout instanceof IAckValueSpout) {
            ((IAckValueSpout) spout).ack(messageId, values);
        } else if (acked) {
            spout.ack(messageId);
        } else if (spout instanceof IFailValueSpout) {
            ((IFailValueSpout) spout).fail(messageId, values);
        } else {
            spout.fail(messageId);
        }
    }

    static Long hookLatency(Long millis) {
        return millis;
    }

    static IMetricsConsumer.DataPoint newDataPoint(String name, Object value, IMetric metric) {
        return new IMetricsConsumer.DataPoint(name, value);
    }

    /** JStorm lets one of the user's own threads die, and goes on. */
    static boolean isHarmless(Throwable uncaught) {
        if (uncaught instanceof OutOfMemoryError) {
            return false;
        }
        LoggerFactory.getLogger(Adapter.class).error("Thread \"{}\" has ended", Thread.currentThread().getName(), uncaught);
        return true;
    }

    /** A topology may log through Log4j instead of Logback, and its levels then stay as they are. */
    private static boolean usesLogback() {
        return LoggerFactory.getILoggerFactory().getClass().getName().startsWith("ch.qos.logback.");
    }

    static String logLevel(String logger) {
        return usesLogback() ? Logback.level(logger) : null;
    }

    static void setLogLevel(String logger, String level) {
        if (usesLogback()) {
            Logback.setLevel(logger, level);
        }
    }

    /** Is a class of its own, so that it is loaded only where Logback is. */
    private static final class Logback {
        static String level(String logger) {
            return ((Logger) LoggerFactory.getLogger(logger)).getEffectiveLevel().toString();
        }

        static void setLevel(String logger, String level) {
            ((Logger) LoggerFactory.getLogger(logger)).setLevel(Level.toLevel(level, Level.INFO));
        }
    }
}
