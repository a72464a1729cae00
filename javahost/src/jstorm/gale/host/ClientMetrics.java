package gale.host;

import com.alibaba.jstorm.common.metric.AsmCounter;
import com.alibaba.jstorm.common.metric.AsmGauge;
import com.alibaba.jstorm.metric.JStormMetrics;
import java.lang.reflect.Field;
import java.util.function.BiConsumer;
import org.slf4j.LoggerFactory;

/** Reads the counters and gauges that a task has registered through JStorm's MetricClient. */
final class ClientMetrics {
    /** A metric's name has these parts, with @ between them: type, topology, component, task, stream, group, name. */
    private static final int PARTS = 7;
    private static final int TASK_PART = 3;

    private ClientMetrics() {}

    /** The metrics show their values only to JStorm's own reporter, which does not run here, so their fields are read. */
    static void read(Task task, BiConsumer<String, Object> reader) {
        JStormMetrics.getTaskMetrics().getMetrics().forEach((name, metric) -> {
            String[] parts = name.split("@", PARTS);
            if (parts.length < PARTS || !parts[TASK_PART].equals(Integer.toString(task.id))) {
                return;
            }
            try {
                if (metric instanceof AsmCounter) {
                    reader.accept(parts[PARTS - 1], valueOf(metric, AsmCounter.class, "unFlushed", "getCount"));
                } else if (metric instanceof AsmGauge) {
                    reader.accept(parts[PARTS - 1], valueOf(metric, AsmGauge.class, "gauge", "getValue"));
                }
            } catch (ReflectiveOperationException e) {
                LoggerFactory.getLogger(ClientMetrics.class).debug("The metric {} cannot be read", name, e);
            }
        });
    }

    private static Object valueOf(Object metric, Class<?> type, String fieldName, String getter) throws ReflectiveOperationException {
        Field field = type.getDeclaredField(fieldName);
        field.setAccessible(true);
        return field.getType().getMethod(getter).invoke(field.get(metric));
    }
}
