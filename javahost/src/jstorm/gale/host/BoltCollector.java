package gale.host;

import backtype.storm.task.ICollectorCallback;
import backtype.storm.task.OutputCollectorCb;
import backtype.storm.tuple.Tuple;
import java.util.Collection;
import java.util.Collections;
import java.util.List;

/** JStorm's interface of a bolt's collector. */
final class BoltCollector extends OutputCollectorCb {
    private final BoltTask task;

    BoltCollector(BoltTask task) {
        this.task = task;
    }

    /** JStorm logs an emit that throws, and goes on. Here it is shown as the task's error too. */
    private List<Integer> send(int direct, String streamId, Collection<Tuple> anchors, List<Object> values, ICollectorCallback callback) {
        List<Integer> tasks = Collections.emptyList();
        try {
            tasks = task.emit(direct, streamId, anchors, values);
        } catch (RuntimeException e) {
            task.errors.report(e);
        }
        if (callback != null) {
            callback.execute(streamId, tasks, values);
        }
        return tasks;
    }

    @Override
    public List<Integer> emit(String streamId, Collection<Tuple> anchors, List<Object> values) {
        return send(Outbox.NOT_DIRECT, streamId, anchors, values, null);
    }

    @Override
    public List<Integer> emit(String streamId, Collection<Tuple> anchors, List<Object> values, ICollectorCallback callback) {
        return send(Outbox.NOT_DIRECT, streamId, anchors, values, callback);
    }

    @Override
    public void emitDirect(int to, String streamId, Collection<Tuple> anchors, List<Object> values) {
        send(to, streamId, anchors, values, null);
    }

    @Override
    public void emitDirect(int to, String streamId, Collection<Tuple> anchors, List<Object> values, ICollectorCallback callback) {
        send(to, streamId, anchors, values, callback);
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
    public void flush() {
        task.outbox.flush();
    }

    @Override
    public void reportError(Throwable error) {
        task.errors.report(error);
    }
}
