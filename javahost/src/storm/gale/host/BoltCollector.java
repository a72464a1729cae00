package gale.host;

import java.util.Collection;
import java.util.List;
import org.apache.storm.task.IOutputCollector;
import org.apache.storm.tuple.Tuple;

/** Storm's interface of a bolt's collector. */
final class BoltCollector implements IOutputCollector {
    private final BoltTask task;

    BoltCollector(BoltTask task) {
        this.task = task;
    }

    @Override
    public List<Integer> emit(String streamId, Collection<Tuple> anchors, List<Object> values) {
        return task.emit(Outbox.NOT_DIRECT, streamId, anchors, values);
    }

    @Override
    public void emitDirect(int to, String streamId, Collection<Tuple> anchors, List<Object> values) {
        task.emit(to, streamId, anchors, values);
    }

    @Override
    public void ack(Tuple input) {
        task.ack(input);
    }

    @Override
    public void fail(Tuple input) {
        task.fail(input);
    }

    @Override
    public void resetTimeout(Tuple input) {
        task.resetTimeout(input);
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
