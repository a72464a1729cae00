package gale.host;

import java.util.List;

/** A channel to a task in this JVM. As on Storm, the values pass by reference. */
final class LocalChannel extends Channel {
    /** Waking the receiver costs as much as a hundred tuples. Larger batches would outgrow the processor's cache. */
    static final int MAX_TUPLES = 1024;

    private final int from;
    private final Task task;
    private Batch batch;

    LocalChannel(int from, Task task, Credit credit) {
        super(task.id, credit, MAX_TUPLES);
        this.from = from;
        this.task = task;
    }

    @Override
    void openBatch(int capacity) {
        batch = new Batch(from, task, capacity);
    }

    @Override
    void add(Stream stream, List<Object> values, TupleTrees trees) {
        batch.add(stream, values, trees);
        room--;
    }

    @Override
    int sendBatch() {
        Batch full = batch;
        batch = null;
        if (full == null || full.count == 0) {
            return 0;
        }
        full.credit = credit;
        credit.spend(full.count, 0, System.nanoTime());
        ((BoltExecutor) task.executor).deliver(full, full.count);
        return full.count;
    }
}
