package gale.host;

import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.hooks.info.BoltAckInfo;
import org.apache.storm.hooks.info.BoltFailInfo;
import org.apache.storm.task.IBolt;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.TupleImpl;

/** One task of a bolt. Its methods emit, ack, fail and resetTimeout are the inside of the bolt's collector, for any thread. */
final class BoltTask extends Task {
    private static final int MAX_OVERDUE = 1000;

    IBolt bolt;
    /** The tuples that wait for the task. */
    final AtomicLong queued = new AtomicLong();
    final KeySampler keys = new KeySampler();
    final List<Input> inputs = new CopyOnWriteArrayList<>();
    /** Counts the tracked tuples that were executed. Only the executor's thread writes it. */
    long trackedInputs;

    // The outbox guards these. The last two sum the sampled times from execute to the ack.
    long finishedInputs;
    long processedCount;
    long processedMillis;

    private Input lastInput;
    private long trackedAtTimeout;
    private long forgotten;
    private volatile int overdue;

    BoltTask(Executor executor, int id) {
        super(executor, id);
        lastInput = new Input(host.graph.ticks, null);
        inputs.add(lastInput);
        ComponentCommon common = host.graph.common(component);
        for (Stream stream : host.graph.streams) {
            Grouping grouping = common == null ? null : common.get_inputs().get(new GlobalStreamId(stream.component, stream.id));
            if (grouping != null) {
                boolean keyed = grouping.is_set_fields() && !grouping.get_fields().isEmpty() && host.graph.componentToTasks.get(component).size() > 1;
                inputs.add(new Input(stream, keyed ? grouping.get_fields().stream().mapToInt(stream.fields::fieldIndex).toArray() : null));
                keys.enabled |= keyed;
            }
        }
    }

    @Override
    void instantiate() {
        bolt = (IBolt) (host.graph.isBolt(component) ? Components.instantiate(host.graph.code(component), false) : host.adapter.newSystemBolt(component));
    }

    @Override
    Object instance() {
        return bolt;
    }

    @Override
    void open() {
        bolt.prepare(conf, context, Adapter.newCollector(this));
    }

    @Override
    void close() {
        bolt.cleanup();
    }

    /** Returns the counters of a stream. It adds those of one that the bolt gets without a subscription, such as metrics. */
    Input inputOf(Stream stream) {
        for (Input input : inputs) {
            if (input.stream == stream) {
                return input;
            }
        }
        Input added = new Input(stream, null);
        inputs.add(added);
        return added;
    }

    /** The caller holds the outbox's monitor. A tuple that the bolt has made itself counts as a tick, which is not shown. */
    private Input inputOf(Tuple tuple) {
        String streamId = tuple.getSourceStreamId();
        String source = tuple.getSourceComponent();
        if (lastInput.stream.id != streamId || lastInput.stream.component != source) {
            lastInput = inputs.get(0);
            for (Input input : inputs) {
                if (input.stream.id.equals(streamId) && input.stream.component.equals(source)) {
                    lastInput = input;
                }
            }
        }
        return lastInput;
    }

    List<Integer> emit(int direct, String streamId, Collection<Tuple> anchors, List<Object> values) {
        if (anchors == null || !host.tracksTuples) {
            return send(direct, streamId, null, values);
        }
        Object only = anchors instanceof List && anchors.size() == 1 ? ((List<Tuple>) anchors).get(0) : null;
        return send(direct, streamId, only instanceof TupleImpl ? only : anchors, values);
    }

    private List<Integer> send(int direct, String streamId, Object anchors, List<Object> values) {
        Route route = route(streamId);
        if (route == null) {
            return Collections.emptyList();
        }
        List<Integer> tasks;
        synchronized (outbox) {
            tasks = outbox.emit(route, direct, anchors, 0, values);
            outbox.countOperation();
        }
        afterEmit(route, null, values, tasks);
        return tasks;
    }

    void ack(Tuple input) {
        Long millis = finish(AckBatch.ACK, input);
        if (!hooks.isEmpty() && host.tracksTuples) {
            hooks.forEach(hook -> hook.boltAck(new BoltAckInfo(input, id, Adapter.hookLatency(millis))));
        }
    }

    void fail(Tuple input) {
        Long millis = finish(AckBatch.FAIL, input);
        if (!hooks.isEmpty() && host.tracksTuples) {
            hooks.forEach(hook -> hook.boltFail(new BoltFailInfo(input, id, Adapter.hookLatency(millis))));
        }
    }

    /** Returns the time since execute, or null if the tuple was not sampled. */
    private Long finish(byte kind, Tuple input) {
        TupleImpl tuple = (TupleImpl) input;
        TrackedId trees = TrackedId.of(tuple);
        Long startedAt = tuple.getProcessSampleStartTime();
        Long millis = startedAt == null ? null : Long.valueOf(System.currentTimeMillis() - startedAt);
        synchronized (outbox) {
            Input counters = inputOf(tuple);
            if (kind == AckBatch.FAIL) {
                counters.failed++;
            } else {
                counters.acked++;
                if (millis != null) {
                    processedCount++;
                    processedMillis += millis;
                }
            }
            if (trees != null) {
                finishedInputs++;
                outbox.acks.add(kind, trees.root, trees.edge, trees.more, tuple.getAckVal());
                outbox.countOperation();
            }
        }
        return millis;
    }

    void resetTimeout(Tuple input) {
        TrackedId trees = TrackedId.of(input);
        if (trees != null) {
            synchronized (outbox) {
                outbox.acks.add(AckBatch.RESET_TIMEOUT, trees.root, 0, trees.more, 0);
                outbox.flush();
            }
            executor.noteAlive();
        }
    }

    /** Is called once in each message time-out. It estimates how many more tuples the bolt has kept for a whole one. */
    void countOverdue() {
        long nowForgotten = Math.max(trackedAtTimeout - finishedInputs, 0);
        overdue = (int) Math.max(Math.min(nowForgotten - forgotten, MAX_OVERDUE), 0);
        forgotten = nowForgotten;
        trackedAtTimeout = trackedInputs;
    }

    @Override
    long progress() {
        return inputs.stream().mapToLong(input -> input.executed).sum();
    }

    @Override
    void addStats(Message stats) {
        for (Input input : inputs) {
            if (host.graph.common(input.stream.component) != null && !input.stream.id.equals(Graph.METRICS_STREAM)) {
                stats.add("Inputs", new Message().put("Component", input.stream.component).put("Stream", input.stream.id)
                    .put("Executed", input.executed).put("Acked", input.acked).put("Failed", input.failed));
            }
        }
        stats.put("Queued", queued.get()).put("Unacked", Math.max(trackedInputs - finishedInputs, 0)).put("Overdue", overdue);
        if (processedCount > 0) {
            stats.put("Processed", new Message().put("Count", processedCount).put("SumMicros", 1000 * processedMillis));
        }
        if (keys.enabled) {
            stats.put("KeySamples", keys.take());
        }
    }
}
