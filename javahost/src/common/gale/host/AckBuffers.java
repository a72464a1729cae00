package gale.host;

import java.util.HashMap;
import java.util.Map;

/** Collects the acks that one task sends, in a batch for each spout task. The task's outbox guards it. */
final class AckBuffers {
    private final Host host;
    private final int from;
    private final Map<Integer, AckBatch> open = new HashMap<>();
    private final Frame frame = new Frame();
    /** The batch that was used last, or null. */
    private AckBatch last;
    private int maxCount;
    private int usualCount = 1;

    AckBuffers(Host host, int from) {
        this.host = host;
        this.from = from;
    }

    boolean isEmpty() {
        return open.isEmpty();
    }

    /** Adds an ack for each of a tuple's trees. children is the XOR of the edges to the tuple's children. */
    void add(byte kind, long root, long edge, long[] more, long children) {
        add(kind, root, edge ^ children);
        for (int i = 0; more != null && i < more.length; i += 2) {
            add(kind, more[i], more[i + 1] ^ children);
        }
    }

    private void add(byte kind, long root, long edges) {
        int spoutTask = TupleTrees.spoutTaskOf(root);
        if (last == null || last.spoutTask != spoutTask) {
            last = open.computeIfAbsent(spoutTask, task -> new AckBatch(task, usualCount));
            maxCount = host.localTask(spoutTask) == null ? Frame.MAX_COUNT : LocalChannel.MAX_TUPLES;
        }
        last.add(kind, root, edges);
        if (last.count == maxCount) {
            send(open.remove(spoutTask));
        }
    }

    void flush() {
        if (!open.isEmpty()) {
            open.values().forEach(this::send);
            open.clear();
        }
    }

    private void send(AckBatch acks) {
        last = null;
        usualCount = acks.count;
        // A tuple that was restored from the state of an earlier topology may name any task.
        if (!host.graph.isSpout(host.graph.componentOf(acks.spoutTask))) {
            return;
        }
        Task spout = host.localTask(acks.spoutTask);
        if (spout == null) {
            host.link.send(acks.encode(from, frame));
        } else {
            ((SpoutExecutor) spout.executor).deliver(acks);
        }
    }
}
