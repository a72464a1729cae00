package gale.plugins;

import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.INimbus;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.SchedulerAssignmentImpl;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.utils.Utils;

/** Builds Storm's view of the cluster for a user's IScheduler, and reads the assignments out of it afterwards. */
final class Scheduler {
    private final IScheduler scheduler;
    private final Map<String, Object> conf;
    /** Null in Storm 1. */
    private final Object resourceMetrics;
    /** The daemon sends a topology's code and configuration only when they have changed. */
    private final Map<String, StormTopology> codes = new HashMap<>();
    private final Map<String, Map<String, Object>> confs = new HashMap<>();

    Scheduler(Object scheduler, Map<String, Object> conf) throws ReflectiveOperationException {
        this.scheduler = (IScheduler) scheduler;
        this.conf = conf;
        Object registry = null;
        if (Scheduler.class.getResource("/org/apache/storm/scheduler/resource/normalization/ResourceMetrics.class") == null) {
            resourceMetrics = null;
        } else {
            registry = construct(Class.forName("org.apache.storm.metric.StormMetricsRegistry"));
            resourceMetrics = construct(Class.forName("org.apache.storm.scheduler.resource.normalization.ResourceMetrics"), registry);
        }
        try {
            IScheduler.class.getMethod("prepare", Map.class).invoke(scheduler, conf);
        } catch (NoSuchMethodException e) {
            // Storm 2.2 added the registry.
            IScheduler.class.getMethod("prepare", Map.class, registry.getClass()).invoke(scheduler, conf, registry);
        }
    }

    /** Calls the one public constructor with that many parameters. The releases differ in them. */
    private static <T> T construct(Class<T> type, Object... arguments) throws ReflectiveOperationException {
        for (Constructor<?> constructor : type.getConstructors()) {
            if (constructor.getParameterCount() == arguments.length) {
                return type.cast(constructor.newInstance(arguments));
            }
        }
        throw new NoSuchMethodException(type.getName() + " has no constructor with " + arguments.length + " parameters");
    }

    synchronized Map<String, Object> schedule(Fields args) throws ReflectiveOperationException {
        Map<String, SupervisorDetails> supervisors = new HashMap<>();
        for (Fields s : args.parts("supervisors")) {
            supervisors.put(s.text("id"), supervisorOf(s));
        }
        Map<String, TopologyDetails> details = new HashMap<>();
        Map<String, SchedulerAssignmentImpl> assignments = new HashMap<>();
        for (Fields t : args.parts("topologies")) {
            details.put(t.text("id"), topologyOf(t));
            if (!t.parts("workers").isEmpty()) {
                assignments.put(t.text("id"), assignmentOf(t));
            }
        }
        codes.keySet().retainAll(details.keySet());
        confs.keySet().retainAll(details.keySet());

        Topologies topologies = new Topologies(details);
        Cluster cluster = resourceMetrics == null
            ? construct(Cluster.class, new Standalone(), supervisors, assignments, conf)
            : construct(Cluster.class, new Standalone(), resourceMetrics, supervisors, assignments, topologies, conf);
        cluster.setBlacklistedHosts(new HashSet<>(args.list("blacklisted")));
        scheduler.schedule(topologies, cluster);

        Map<String, Object> placements = new HashMap<>();
        for (String id : details.keySet()) {
            Map<String, Object> placement = new HashMap<>();
            placement.put("workers", workersOf(cluster.getAssignmentById(id)));
            placement.put("status", cluster.getStatusMap().get(id));
            placements.put(id, placement);
        }
        return placements;
    }

    private static SupervisorDetails supervisorOf(Fields s) {
        Set<Number> ports = new HashSet<>();
        s.<Number>list("ports").forEach(port -> ports.add(port.intValue()));
        Map<String, Double> resources = new HashMap<>();
        s.<Number>map("resources").forEach((name, amount) -> resources.put(name, amount.doubleValue()));
        return new SupervisorDetails(s.text("id"), s.text("host"), s.map("meta"), ports, resources);
    }

    private TopologyDetails topologyOf(Fields t) {
        String id = t.text("id");
        if (t.has("code")) {
            codes.put(id, Utils.thriftDeserialize(StormTopology.class, t.bytes("code")));
            confs.put(id, t.map("conf"));
        }
        Map<String, Object> topologyConf = new HashMap<>(conf);
        topologyConf.putAll(confs.get(id));
        Map<ExecutorDetails, String> components = new HashMap<>();
        t.parts("executors").forEach(e -> components.put(executorOf(e), e.text("component")));
        return new TopologyDetails(id, topologyConf, codes.get(id), t.integer("numWorkers"), components, t.integer("launchSecs"), t.text("owner"));
    }

    private static ExecutorDetails executorOf(Fields e) {
        return new ExecutorDetails(e.integer("first"), e.integer("last"));
    }

    private SchedulerAssignmentImpl assignmentOf(Fields t) throws ReflectiveOperationException {
        Map<ExecutorDetails, WorkerSlot> slots = new HashMap<>();
        for (Fields worker : t.parts("workers")) {
            WorkerSlot slot = new WorkerSlot(worker.text("node"), worker.integer("port"));
            worker.parts("executors").forEach(e -> slots.put(executorOf(e), slot));
        }
        return resourceMetrics == null
            ? construct(SchedulerAssignmentImpl.class, t.text("id"), slots)
            : construct(SchedulerAssignmentImpl.class, t.text("id"), slots, null, null);
    }

    private static List<Map<String, Object>> workersOf(SchedulerAssignment assignment) {
        Map<List<Object>, List<Object>> bySlot = new HashMap<>();
        if (assignment != null) {
            assignment.getExecutorToSlot().forEach((e, slot) -> {
                Map<String, Object> executor = new HashMap<>();
                executor.put("first", e.getStartTask());
                executor.put("last", e.getEndTask());
                bySlot.computeIfAbsent(Arrays.asList(slot.getNodeId(), slot.getPort()), unused -> new ArrayList<>()).add(executor);
            });
        }
        List<Map<String, Object>> workers = new ArrayList<>();
        bySlot.forEach((slot, executors) -> {
            Map<String, Object> worker = new HashMap<>();
            worker.put("node", slot.get(0));
            worker.put("port", slot.get(1));
            worker.put("executors", executors);
            workers.add(worker);
        });
        return workers;
    }

    /** Stands in for the INimbus of a cluster without a resource manager. Cluster asks it only for host names. */
    private static final class Standalone implements INimbus {
        @Override
        public void prepare(Map<String, Object> daemonConf, String directory) {}

        @Override
        public Collection<WorkerSlot> allSlotsAvailableForScheduling(Collection<SupervisorDetails> supervisors, Topologies topologies, Set<String> unassigned) {
            List<WorkerSlot> slots = new ArrayList<>();
            supervisors.forEach(s -> s.getAllPorts().forEach(port -> slots.add(new WorkerSlot(s.getId(), port))));
            return slots;
        }

        @Override
        public void assignSlots(Topologies topologies, Map<String, Collection<WorkerSlot>> slots) {}

        @Override
        public String getHostName(Map<String, SupervisorDetails> supervisors, String node) {
            return supervisors.containsKey(node) ? supervisors.get(node).getHost() : null;
        }

        @Override
        public IScheduler getForcedScheduler() {
            return null;
        }
    }
}
