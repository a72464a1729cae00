package gale.host;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.zip.GZIPOutputStream;
import javax.security.auth.Subject;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.storm.Config;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.hooks.ITaskHook;
import org.apache.storm.hooks.IWorkerHook;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.spout.ISpout;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.GeneralTopologyContext;
import org.apache.storm.task.IBolt;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerTopologyContext;
import org.apache.storm.tuple.MessageId;
import org.apache.storm.tuple.TupleImpl;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/** Fits the host to Storm 1.2 and 2. It is compiled against one release, and finds by reflection what differs in others. */
final class Adapter {
    static final boolean STORM_2 = Release.hasClass("org.apache.storm.daemon.worker.WorkerState");

    private static final MethodHandle NEW_TUPLE = Calls.unchecked(Adapter::findTupleConstructor);
    private static final Long NOT_SAMPLED = STORM_2 ? Long.valueOf(-1) : null;
    /** Storm takes only these of its own keys from a component's configuration. */
    private static final String COMPONENT_KEYS = "topology\\.(debug|max\\.spout\\.pending|max\\.task\\.parallelism|transactional\\.id"
        + "|tick\\.tuple\\.freq\\.secs|sleep\\.spout\\.wait\\.strategy\\.time\\.ms|spout\\.wait\\.strategy|state\\.provider(\\.config)?"
        + "|bolts\\.(window\\..*|tuple\\.timestamp\\.(max\\.lag\\.ms|field\\.name)|message\\.id\\.field\\.name|late\\.tuple\\.stream))";

    final Map<String, Object> conf;
    final Graph graph;

    private final StormMetrics metrics;
    private final Contexts contexts;
    private final Credentials credentials = new Credentials();
    private final List<IWorkerHook> workerHooks = new ArrayList<>();

    Adapter(Message start) {
        conf = new HashMap<>(Utils.readStormConfig());
        conf.putAll(Utils.fromCompressedJsonConf(readFile(start.text("ConfFile"))));
        if (System.getProperty(Credentials.LOGIN_CONFIG) != null) {
            conf.put(Credentials.LOGIN_CONFIG, System.getProperty(Credentials.LOGIN_CONFIG));
        }
        graph = new Graph(Utils.deserialize(readFile(start.text("CodeFile")), StormTopology.class), start);
        metrics = new StormMetrics(conf, start.integer("Port"));
        contexts = new Contexts(start, conf, graph, metrics.stormRegistry);
        if (STORM_2) {
            Release.callStatic("org.apache.storm.shade.uk.org.lidalia.sysoutslf4j.context.SysOutOverSLF4J", "sendSystemOutAndErrToSLF4J");
        }
    }

    private static byte[] readFile(String path) {
        return Calls.unchecked(() -> Files.readAllBytes(Paths.get(path)));
    }

    /** Starts the reporters and the worker hooks, and then the executors. */
    void start(Host host, Runnable startExecutors) {
        metrics.start();
        contexts.followBlobs(host);
        Subject.doAs(credentials.login(conf, host.credentials()), (PrivilegedAction<Void>) () -> {
            for (int i = 0; i < graph.topology.get_worker_hooks_size(); i++) {
                ByteBuffer serialized = graph.topology.get_worker_hooks().get(i);
                IWorkerHook hook = (IWorkerHook) Components.deserialize(Utils.toByteArray(serialized.duplicate()));
                contexts.startWorkerHook(hook);
                workerHooks.add(hook);
            }
            startExecutors.run();
            return null;
        });
    }

    void stop() {
        workerHooks.forEach(IWorkerHook::shutdown);
        metrics.stop();
    }

    void updateCredentials(Map<String, String> updated) {
        credentials.update(updated);
    }

    void updateAssignment(List<Message> slots) {
        contexts.updateAssignment(slots);
    }

    Map<String, Object> componentConf(ComponentCommon common) {
        Map<String, Object> merged = new HashMap<>(conf);
        if (common == null || common.get_json_conf() == null) {
            return merged;
        }
        Map<String, Object> own = new HashMap<>(parseJson(common.get_json_conf()));
        for (Field field : Config.class.getFields()) {
            Object key = field.getType() == String.class ? Calls.unchecked(() -> field.get(null)) : null;
            if (own.containsKey(key) && !((String) key).matches(COMPONENT_KEYS)) {
                own.remove(key);
            }
        }
        merged.putAll(own);
        return merged;
    }

    /** Uses the release's own parser, which decides whether a number is an Integer or a Long. All have this way to it. */
    private static Map<String, Object> parseJson(String text) {
        ByteArrayOutputStream compressed = new ByteArrayOutputStream();
        return Calls.unchecked(() -> {
            try (OutputStream out = new GZIPOutputStream(compressed)) {
                out.write(text.getBytes(StandardCharsets.UTF_8));
            }
            return Utils.fromCompressedJsonConf(compressed.toByteArray());
        });
    }

    WorkerTopologyContext workerContext() {
        return contexts.worker;
    }

    WorkerTopologyContext groupingContext(Task task) {
        return contexts.worker;
    }

    TopologyContext newContext(Task task) {
        return contexts.newTaskContext(task);
    }

    /** Adds the configured hooks, and returns the context's own list, to which the task may add. */
    @SuppressWarnings("unchecked")
    Collection<ITaskHook> hooksOf(Task task) {
        Collection<String> classes = (Collection<String>) conf.get(Config.TOPOLOGY_AUTO_TASK_HOOKS);
        if (classes != null) {
            classes.forEach(name -> task.context.addTaskHook((ITaskHook) Calls.unchecked(() -> Class.forName(name).getConstructor().newInstance())));
        }
        return (Collection<ITaskHook>) Release.call(task.context, "getHooks");
    }

    void afterOpen(Executor executor) {
        executor.tasks.forEach(contexts::noteOpened);
    }

    boolean needsSystemBolt() {
        return metrics.hasReaders(graph);
    }

    IBolt newSystemBolt(String component) {
        return StormMetrics.newSystemBolt(conf, graph, component);
    }

    void startBuiltInMetrics(Task task) {
        metrics.startBuiltIn(task);
    }

    void readRegistry(Task task, BiConsumer<String, Object> reader) {
        metrics.read(task, false, reader);
    }

    private static MethodHandle findTupleConstructor() throws ReflectiveOperationException {
        MethodType type = MethodType.methodType(void.class, GeneralTopologyContext.class, List.class, String.class, int.class, String.class, MessageId.class);
        if (STORM_2) {
            return MethodHandles.lookup().findConstructor(TupleImpl.class, type);
        }
        // Storm 1 takes no source component.
        return MethodHandles.dropArguments(MethodHandles.lookup().findConstructor(TupleImpl.class, type.dropParameterTypes(2, 3)), 2, String.class);
    }

    static TupleImpl newTuple(GeneralTopologyContext context, List<Object> values, Stream stream, int from, MessageId id) {
        try {
            return (TupleImpl) NEW_TUPLE.invokeExact(context, values, stream.component, from, stream.id, id);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    static OutputCollector newCollector(BoltTask task) {
        return new OutputCollector(new BoltCollector(task));
    }

    static SpoutOutputCollector newCollector(SpoutTask task) {
        return new SpoutOutputCollector(new SpoutCollector(task));
    }

    /** Hashes as Arrays.deepHashCode does for an array of the key's fields. */
    static int taskIndexOfKey(List<Object> values, int[] keyFields, int tasks) {
        int hash = 1;
        for (int field : keyFields) {
            Object value = values.get(field);
            hash = 31 * hash + (value instanceof String ? value.hashCode() : Arrays.deepHashCode(new Object[] {value}) - 31);
        }
        return Math.floorMod(hash, tasks);
    }

    static boolean shufflePrefersLocalTasks() {
        return STORM_2;
    }

    static boolean checksStreams() {
        return STORM_2;
    }

    static boolean checksDirectEmits() {
        return true;
    }

    static long tickMillis(Map<String, Object> conf) {
        return TimeUnit.SECONDS.toMillis(Calls.number(conf.get(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS), 0));
    }

    static List<Object> tickValues(long millis) {
        long secs = TimeUnit.MILLISECONDS.toSeconds(millis);
        return STORM_2 ? new Values((int) secs) : new Values(secs);
    }

    static boolean hasAckThread(Map<String, Object> conf) {
        return false;
    }

    static boolean wantsValuesBack(ISpout spout) {
        return false;
    }

    static void tellWithValues(ISpout spout, Object messageId, List<Object> values, boolean acked) {
        throw new UnsupportedOperationException("only JStorm gives a spout its values back");
    }

    static Long hookLatency(Long millis) {
        return millis == null ? NOT_SAMPLED : millis;
    }

    static IMetricsConsumer.DataPoint newDataPoint(String name, Object value, IMetric metric) {
        return StormMetrics.newDataPoint(name, value, metric);
    }

    /** Asks Storm whether an exception in one of the user's own threads would have left its worker running. */
    static boolean isHarmless(Throwable uncaught) {
        // Storm halts at once for this one, before it could be reported.
        if (uncaught instanceof OutOfMemoryError) {
            return false;
        }
        Method handler = Release.method(Utils.class, "handleWorkerUncaughtException", 1);
        try {
            (handler != null ? handler : Release.method(Utils.class, "handleUncaughtException", 1)).invoke(null, uncaught);
            return true;
        } catch (ReflectiveOperationException e) {
            return false;
        }
    }

    static String logLevel(String logger) {
        return LogManager.getLogger(loggerName(logger)).getLevel().name();
    }

    static void setLogLevel(String logger, String level) {
        Configurator.setLevel(loggerName(logger), Level.toLevel(level, Level.INFO));
    }

    private static String loggerName(String logger) {
        return logger.equals("ROOT") ? LogManager.ROOT_LOGGER_NAME : logger;
    }
}
