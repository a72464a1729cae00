package gale.host;

import backtype.storm.spout.SpoutOutputCollectorCb;
import backtype.storm.task.ICollectorCallback;
import java.util.List;

/** JStorm's interface of a spout's collector. */
final class SpoutCollector extends SpoutOutputCollectorCb {
    private final SpoutTask task;

    SpoutCollector(SpoutTask task) {
        this.task = task;
    }

    private List<Integer> send(int direct, String streamId, List<Object> values, Object messageId, ICollectorCallback callback) {
        List<Integer> tasks = task.emit(direct, streamId, values, messageId);
        if (callback != null) {
            callback.execute(streamId, tasks, values);
        }
        return tasks;
    }

    @Override
    public List<Integer> emit(String streamId, List<Object> values, Object messageId) {
        return send(Outbox.NOT_DIRECT, streamId, values, messageId, null);
    }

    @Override
    public List<Integer> emit(String streamId, List<Object> values, Object messageId, ICollectorCallback callback) {
        return send(Outbox.NOT_DIRECT, streamId, values, messageId, callback);
    }

    @Override
    public void emitDirect(int to, String streamId, List<Object> values, Object messageId) {
        send(to, streamId, values, messageId, null);
    }

    @Override
    public void emitDirect(int to, String streamId, List<Object> values, Object messageId, ICollectorCallback callback) {
        send(to, streamId, values, messageId, callback);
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
