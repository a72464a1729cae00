package gale.host;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Samples the keys that reach a bolt task, from which the worker finds the hot ones. */
final class KeySampler {
    private static final long GAP_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
    private static final int MAX_SAMPLES = 256;
    private static final int MAX_FIELD_CHARS = 100;

    /** Says that the bolt has several tasks, and a fields grouping. */
    boolean enabled;

    private List<String> samples = new ArrayList<>();
    private long sampledAt = System.nanoTime();

    /** Takes one sample for each gap that has passed. A tuple without a key is sampled as null. */
    void sample(BoltTask task, Batch batch, long now) {
        long due = Math.min((now - sampledAt) / GAP_NANOS, batch.count);
        if (!enabled || due <= 0) {
            return;
        }
        sampledAt = now;
        for (int i = 0; i < Math.min(due, MAX_SAMPLES); i++) {
            int at = ThreadLocalRandom.current().nextInt(batch.count);
            int[] fields = task.inputOf(batch.stream(at)).keyFields;
            StringJoiner key = new StringJoiner(", ");
            for (int f = 0; fields != null && f < fields.length; f++) {
                key.add(Task.textOf(batch.values(at).get(fields[f]), MAX_FIELD_CHARS));
            }
            add(fields == null ? null : key.toString());
        }
    }

    private synchronized void add(String key) {
        if (samples.size() < MAX_SAMPLES) {
            samples.add(key);
        }
    }

    synchronized List<String> take() {
        List<String> taken = samples;
        samples = new ArrayList<>();
        return taken;
    }
}
