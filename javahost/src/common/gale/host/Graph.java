package gale.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.storm.Constants;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.tuple.Fields;

/** The topology, with the numbers that the Go worker has given its tasks and streams. It does not change. */
final class Graph {
    static final String SYSTEM = Constants.SYSTEM_COMPONENT_ID;
    static final int SYSTEM_TASK = -1;
    static final String METRICS_STREAM = "__metrics";

    final StormTopology topology;
    final Map<Integer, String> taskToComponent = new HashMap<>();
    final Map<String, List<Integer>> componentToTasks = new TreeMap<>();
    final Map<String, Map<String, Fields>> componentToStreamFields = new HashMap<>();
    /** The ids of the metrics consumers. */
    final List<String> consumers = new ArrayList<>();
    /** All tasks of this worker, also those outside this JVM. */
    final List<Integer> workerTasks = new ArrayList<>();
    final List<Stream> streams = new ArrayList<>();
    final Stream ticks;

    private final Set<String> javaComponents = new HashSet<>();

    Graph(StormTopology topology, Message start) {
        this.topology = topology;
        for (Message component : start.parts("Components")) {
            String id = component.text("ID").intern();
            componentToTasks.put(id, tasksOf(component));
            componentToTasks.get(id).forEach(task -> taskToComponent.put(task, id));
            if (component.flag("Hosted")) {
                javaComponents.add(id);
            }
            if (id.startsWith(METRICS_STREAM)) {
                consumers.add(id);
            }
        }
        start.parts("Executors").forEach(executor -> workerTasks.addAll(tasksOf(executor)));
        for (Message declared : start.parts("Streams")) {
            String component = declared.text("Component");
            String id = declared.text("ID");
            Stream stream = addStream(component, id, new Fields(common(component).get_streams().get(id).get_output_fields()));
            stream.backEdges.addAll(declared.part("BackEdges").fields().keySet());
        }
        // Only Java tasks see the system streams, and every JVM numbers them alike.
        ticks = addStream(SYSTEM, Constants.SYSTEM_TICK_STREAM_ID, new Fields("rate_secs"));
        List<String> withMetrics = new ArrayList<>(componentToTasks.keySet());
        withMetrics.add(SYSTEM);
        for (String component : withMetrics) {
            addStream(component, METRICS_STREAM, new Fields("task-info", "data-points")).backEdges.addAll(consumers);
        }
    }

    /** Returns the task ids of a component or an executor. */
    static List<Integer> tasksOf(Message range) {
        List<Integer> tasks = new ArrayList<>();
        for (int task = range.integer("First"); task <= range.integer("Last"); task++) {
            tasks.add(task);
        }
        return tasks;
    }

    private Stream addStream(String component, String id, Fields fields) {
        Stream stream = new Stream(streams.size(), component, id, fields);
        streams.add(stream);
        componentToStreamFields.computeIfAbsent(stream.component, absent -> new HashMap<>()).put(stream.id, fields);
        return stream;
    }

    String componentOf(int task) {
        return task == SYSTEM_TASK ? SYSTEM : taskToComponent.get(task);
    }

    boolean isJava(String component) {
        return javaComponents.contains(component);
    }

    boolean isSpout(String component) {
        return topology.get_spouts().containsKey(component);
    }

    boolean isBolt(String component) {
        return topology.get_bolts().containsKey(component);
    }

    /** Returns null for a system component. */
    ComponentCommon common(String component) {
        if (isSpout(component)) {
            return topology.get_spouts().get(component).get_common();
        }
        return isBolt(component) ? topology.get_bolts().get(component).get_common() : null;
    }

    ComponentObject code(String component) {
        return isSpout(component) ? topology.get_spouts().get(component).get_spout_object() : topology.get_bolts().get(component).get_bolt_object();
    }
}
