package gale.host;

import java.util.List;
import org.apache.storm.spout.ISpoutOutputCollector;

/** Storm's interface of a spout's collector. */
final class SpoutCollector implements ISpoutOutputCollector {
    private final SpoutTask task;

    SpoutCollector(SpoutTask task) {
        this.task = task;
    }

    @Override
    public List<Integer> emit(String streamId, List<Object> values, Object messageId) {
        return task.emit(Outbox.NOT_DIRECT, streamId, values, messageId);
    }

    @Override
    public void emitDirect(int to, String streamId, List<Object> values, Object messageId) {
        task.emit(to, streamId, values, messageId);
    }

    @Override
    public long getPendingCount() {
        return ((SpoutExecutor) task.executor).pending();
    }

    @Override
    public void flush() {
        task.outbox.flush();
    }

    @Override
    public void reportError(Throwable error) {
        task.errors.report(error);
    }
}
