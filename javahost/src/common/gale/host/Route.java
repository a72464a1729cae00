package gale.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.generated.Bolt;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;

/** Leads one stream from one task to its subscribers, and counts its tuples. */
final class Route {
    final Stream stream;
    /** The route's place among those of its task. */
    final int number;
    final List<Grouper> groupers = new ArrayList<>();
    /** The only grouper, if it picks one task for each tuple. Otherwise it is null. */
    final Grouper single;

    // The task's outbox guards the counters. The last three count a spout's trees.
    long emitted;
    long transferred;
    long acked;
    long failed;
    long timedOut;

    Route(Task task, Stream stream, int number) {
        this.stream = stream;
        this.number = number;
        Graph graph = task.host.graph;
        if (stream.id.equals(Graph.METRICS_STREAM)) {
            graph.consumers.forEach(consumer -> groupers.add(new Grouper(task, stream, consumer, null)));
        }
        GlobalStreamId source = new GlobalStreamId(stream.component, stream.id);
        for (Map.Entry<String, Bolt> bolt : new TreeMap<>(graph.topology.get_bolts()).entrySet()) {
            Grouping grouping = bolt.getValue().get_common().get_inputs().get(source);
            if (grouping != null) {
                groupers.add(new Grouper(task, stream, bolt.getKey(), grouping));
            }
        }
        single = groupers.size() == 1 && groupers.get(0).picksOne() ? groupers.get(0) : null;
    }

    /** Returns the grouper of a bolt, or null if the bolt does not subscribe. */
    Grouper grouperOf(String bolt) {
        for (Grouper grouper : groupers) {
            if (grouper.bolt.equals(bolt)) {
                return grouper;
            }
        }
        return null;
    }
}
