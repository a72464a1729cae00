package gale.host;

import java.io.File;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.storm.Config;
import org.apache.storm.generated.NodeInfo;
import org.apache.storm.hooks.IWorkerHook;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerTopologyContext;

/** Makes Storm's own context objects, whose constructors have grown from release to release. */
final class Contexts {
    private static final int DEFAULT_SHARED_THREADS = 4;
    private static final int BLOB_POLL_MILLIS = 2000;
    private static final int HEXADECIMAL = 16;
    /** Where the task's id stands among the arguments of the worker's context. */
    private static final int TASK_ID_AT = 8;
    private static final int BLOB_VERSIONS_AT = 5;

    final WorkerTopologyContext worker;

    private final Map<String, Object> conf;
    private final Object metricRegistry;
    private final List<Object> sharedArguments;
    private final List<Object> workerArguments;
    private final Map<String, Long> blobVersions = new ConcurrentHashMap<>();
    private final AtomicReference<Map<Integer, NodeInfo>> taskToNodePort = new AtomicReference<>();
    private final AtomicReference<Map<String, String>> nodeToHost = new AtomicReference<>();
    /** Each task's flag that says that it has opened. It is an AtomicBoolean, or in Storm 1 a Clojure atom. */
    private final Map<Task, Object> openedFlags = new ConcurrentHashMap<>();

    Contexts(Message start, Map<String, Object> conf, Graph graph, Object metricRegistry) {
        this.conf = conf;
        this.metricRegistry = metricRegistry;
        int threads = (int) Calls.number(conf.get(Config.TOPOLOGY_WORKER_SHARED_THREAD_POOL_SIZE), DEFAULT_SHARED_THREADS);
        List<Integer> workerTasks = new ArrayList<>(graph.workerTasks);
        workerTasks.add(Graph.SYSTEM_TASK);
        Collections.sort(workerTasks);
        sharedArguments = Arrays.asList(graph.topology, conf, graph.taskToComponent, graph.componentToTasks, graph.componentToStreamFields,
            start.text("TopologyID"), start.text("ResourceDir"), start.text("PidDir"), start.integer("Port"), workerTasks,
            Collections.singletonMap(WorkerTopologyContext.SHARED_EXECUTOR, Executors.newFixedThreadPool(threads)), new HashMap<String, Object>());
        workerArguments = new ArrayList<>(sharedArguments);
        Collections.addAll(workerArguments, taskToNodePort, start.text("Node"), nodeToHost);
        worker = Release.construct(WorkerTopologyContext.class, workerArguments);
    }

    TopologyContext newTaskContext(Task task) {
        Object opened = Adapter.STORM_2 ? new AtomicBoolean() : Release.construct(Release.findClass("clojure.lang.Atom"), Arrays.asList(false));
        openedFlags.put(task, opened);
        List<Object> arguments = new ArrayList<>(sharedArguments);
        arguments.add(TASK_ID_AT, task.id);
        Collections.addAll(arguments, task.executor.executorData, task.metrics.registered, opened);
        if (Adapter.STORM_2) {
            arguments.add(BLOB_VERSIONS_AT, blobVersions);
            arguments.add(metricRegistry);
        }
        return Release.construct(TopologyContext.class, arguments);
    }

    void noteOpened(Task task) {
        Release.call(openedFlags.get(task), Adapter.STORM_2 ? "set" : "reset", true);
    }

    /** From Storm 2.6 on, a hook gets a subclass of the context through which it can set resources. */
    void startWorkerHook(IWorkerHook hook) {
        Class<?> userContext = Release.findClass("org.apache.storm.task.WorkerUserContext");
        Object context = userContext == null ? worker : Release.construct(userContext, workerArguments);
        Method start = Calls.unchecked(() -> IWorkerHook.class.getMethod("start", Map.class, context.getClass()));
        Calls.unchecked(() -> start.invoke(hook, conf, context));
    }

    void updateAssignment(List<Message> slots) {
        Map<Integer, NodeInfo> places = new HashMap<>();
        Map<String, String> hosts = new HashMap<>();
        for (Message slot : slots) {
            NodeInfo place = new NodeInfo(slot.text("Node"), Collections.singleton(slot.number("Port").longValue()));
            slot.parts("Executors").forEach(executor -> Graph.tasksOf(executor).forEach(task -> places.put(task, place)));
            hosts.put(slot.text("Node"), slot.text("Host"));
        }
        nodeToHost.set(hosts);
        taskToNodePort.set(places);
    }

    /** Keeps the versions of the topology's blobs current. Each is a link in the working directory, to a file named by its version. */
    void followBlobs(Host host) {
        Message blobs = new Message(conf.get(Config.TOPOLOGY_BLOBSTORE_MAP));
        Runnable update = () -> blobs.fields().keySet().forEach(key -> {
            String name = blobs.part(key).has("localname") ? blobs.part(key).text("localname") : key;
            String version = Calls.unchecked(() -> new File(name).getCanonicalFile().getName());
            if (!version.equals(name) && version.matches("[0-9a-f]{8,15}")) {
                blobVersions.put(name, Long.parseLong(version, HEXADECIMAL));
            }
        });
        if (!blobs.fields().isEmpty()) {
            update.run();
            host.every(BLOB_POLL_MILLIS, update);
        }
    }
}
