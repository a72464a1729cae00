package gale.host;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Answers the worker's requests for statistics. It reads counters without their locks, since a stuck task may hold one. */
final class Reporter {
    private final Map<Executor, Watcher> watchers = new LinkedHashMap<>();

    Reporter(List<Executor> executors) {
        executors.forEach(executor -> watchers.put(executor, new Watcher(executor)));
    }

    synchronized Message report() {
        Message report = new Message();
        boolean drained = true;
        long progress = 0;
        for (Map.Entry<Executor, Watcher> entry : watchers.entrySet()) {
            Executor executor = entry.getKey();
            entry.getValue().look();
            drained &= executor.isIdle();
            progress += executor.progress();
            for (Task task : executor.tasks) {
                drained &= task.outbox.isDrained();
                if (task.host.graph.common(task.component) != null) {
                    Message stats = statsOf(task);
                    entry.getValue().addTo(stats, task);
                    report.add("Tasks", stats);
                }
            }
        }
        return report.put("Drained", drained).put("Progress", progress);
    }

    private static Message statsOf(Task task) {
        Message stats = new Message().put("Task", task.id).put("Latency", task.latency.snapshot()).put("Refused", task.outbox.refused)
            .put("Metrics", task.metrics.snapshot());
        for (Route route : task.routes) {
            if (!route.stream.id.equals(Graph.METRICS_STREAM)) {
                stats.add("Outputs", new Message().put("Stream", route.stream.id).put("Emitted", route.emitted).put("Transferred", route.transferred)
                    .put("Acked", route.acked).put("Failed", route.failed).put("TimedOut", route.timedOut));
            }
        }
        task.addStats(stats);
        return stats;
    }
}
