package gale.host;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.TupleImpl;

/**
 * Takes all tuples and acks that one task sends.
 *
 * <p>Its monitor guards it, and also the task's routes, channels, counters and tuple trees. So any thread may emit and
 * ack, tuples keep their order across threads, and the Flusher can send a batch while the task is blocked in user code.
 * The monitor is never held during a wait for credit, so an ack does not wait behind an emit.
 */
final class Outbox {
    /** Stands for the task of an emit that is not direct. */
    static final int NOT_DIRECT = Integer.MIN_VALUE;

    final AckBuffers acks;
    final Backpressure backpressure;
    final Pacer pacer = new Pacer();
    /** The XOR of the edge ids that the spout's current emit has made. */
    long spoutEdges;
    long refused;

    private final Task task;
    private final TupleCodec codec;
    private final TupleTrees trees = new TupleTrees();
    private final Map<Integer, Channel> channels = new ConcurrentHashMap<>();
    private final List<Channel> open = new ArrayList<>();
    private final List<Channel> targets = new ArrayList<>();
    private volatile boolean buffering;

    Outbox(Task task) {
        this.task = task;
        acks = new AckBuffers(task.host, task.id);
        backpressure = new Backpressure(task.executor);
        codec = new TupleCodec(task.conf);
    }

    Channel channelTo(int to, int minCredit) {
        return channels.computeIfAbsent(to, absent -> {
            Host host = task.host;
            Task local = host.localTask(to);
            int maxCredit = Math.min(host.inboxTuples, local != null ? Credit.MAX_LOCAL_LIMIT : Credit.MAX_REMOTE_LIMIT);
            Credit credit = new Credit(minCredit, maxCredit, task.executor::wake);
            return local != null ? new LocalChannel(task.id, local, credit)
                : new RemoteChannel(task.id, to, credit, host.link, host.graph.isJava(host.graph.componentOf(to)) ? codec : null);
        });
    }

    /** Takes back credit for a task outside this JVM. Any thread may call it. */
    void release(int to, int tuples, int bytes) {
        channels.get(to).credit.release(tuples, bytes, System.nanoTime());
    }

    /** Reports whether all that the task has sent is consumed. Any thread may call it. */
    boolean isDrained() {
        return !buffering && channels.values().stream().allMatch(channel -> channel.credit.inFlight() == 0);
    }

    /**
     * Sends a tuple, and returns the tasks that get it. anchors is null, a Tuple or a collection of them. root is that of a
     * spout's new tree, or 0. The caller holds the monitor, and then calls countOperation.
     */
    List<Integer> emit(Route route, int direct, Object anchors, long root, List<Object> values) {
        Grouper single = route.single;
        if (single == null || direct != NOT_DIRECT) {
            return emitToAll(route, direct, anchors, root, values);
        }
        Channel channel = put(single.pick(values), single, route, anchors, root, values);
        route.emitted++;
        return channel == null ? Collections.emptyList() : channel.asList;
    }

    private List<Integer> emitToAll(Route route, int direct, Object anchors, long root, List<Object> values) {
        List<Integer> tasks = new ArrayList<>();
        if (direct != NOT_DIRECT) {
            Channel channel = directChannel(route, direct);
            if (channel != null && put(channel, null, route, anchors, root, values) != null) {
                tasks.add(direct);
            }
        }
        for (int i = 0; direct == NOT_DIRECT && i < route.groupers.size(); i++) {
            Grouper grouper = route.groupers.get(i);
            targets.clear();
            grouper.addTargets(values, targets);
            for (Channel target : targets) {
                Channel channel = put(target, grouper, route, anchors, root, values);
                if (channel != null) {
                    tasks.add(channel.to);
                }
            }
        }
        route.emitted++;
        return tasks;
    }

    /** Returns null if the tuple is to be dropped, as Storm drops one for a task that does not subscribe. */
    private Channel directChannel(Route route, int to) {
        Graph graph = task.host.graph;
        String bolt = graph.componentOf(to);
        Grouper grouper = route.grouperOf(bolt);
        if (grouper != null && !grouper.isDirect() && Adapter.checksDirectEmits()) {
            throw new IllegalArgumentException("Cannot emitDirect to a task expecting a regular grouping");
        }
        if (grouper == null && (Adapter.checksDirectEmits() || !graph.isBolt(bolt) || !graph.isJava(bolt))) {
            return null;
        }
        Channel channel = channels.get(to);
        if (channel == null) {
            channel = channelTo(to, 1);
            // The edge is not declared, so it may close a cycle.
            channel.closesCycle = true;
        }
        return channel;
    }

    /** Returns the channel that has taken the tuple, or null if the tuple was refused. */
    private Channel put(Channel channel, Grouper grouper, Route route, Object anchors, long root, List<Object> values) {
        join(anchors, root);
        Channel taker = channel;
        try {
            append(channel, grouper, route.stream, values);
        } catch (RuntimeException e) {
            taker = recover(e, channel, grouper, route.stream, values);
        }
        if (taker != null) {
            route.transferred++;
        }
        return taker;
    }

    @SuppressWarnings("unchecked")
    private void join(Object anchors, long root) {
        if (anchors == null) {
            trees.clear();
            if (root != 0) {
                trees.root = root;
                trees.edge = trees.newEdgeId();
                spoutEdges ^= trees.edge;
            }
        } else if (anchors instanceof TupleImpl) {
            trees.anchorTo((Tuple) anchors);
        } else {
            trees.anchorTo((Collection<Tuple>) anchors);
        }
    }

    private void append(Channel channel, Grouper grouper, Stream stream, List<Object> values) {
        if (channel.room == 0) {
            openBatch(channel, grouper);
        }
        channel.add(stream, values, trees);
        if (channel.room == 0) {
            channel.send();
        }
    }

    private void openBatch(Channel channel, Grouper grouper) {
        if (!channel.closesCycle) {
            backpressure.check(channel, grouper == null ? null : grouper.alternatives);
        } else if (channel.credit.isCycleFull()) {
            throw new MessagePack.UnsupportedValueException("too many already wait to go round the cycle; emit less into it for each tuple");
        }
        channel.open();
        if (!channel.listed) {
            channel.listed = true;
            open.add(channel);
        }
    }

    /** Deals with a tuple that could not be added. What Kryo cannot write is thrown to the emitter, as on Storm. */
    private Channel recover(RuntimeException cause, Channel channel, Grouper grouper, Stream stream, List<Object> values) {
        Channel local = grouper == null ? null : grouper.localAlternative();
        if (local != null && channel instanceof RemoteChannel) {
            append(local, null, stream, values);
            return local;
        }
        if (!(cause instanceof MessagePack.UnsupportedValueException)) {
            throw cause;
        }
        refused++;
        if (trees.root != 0) {
            acks.add(AckBatch.FAIL, trees.root, 0, trees.more, 0);
        }
        task.errors.report("a tuple on " + stream + " for \"" + task.host.graph.componentOf(channel.to) + "\" was failed: " + cause.getMessage());
        return null;
    }

    /** Follows every emit and ack. The caller holds the monitor. */
    void countOperation() {
        if (--pacer.countdown <= 0) {
            pace();
        } else if (!buffering) {
            startBuffering();
        }
    }

    private void pace() {
        if (pacer.isFlushDue(System.nanoTime(), open.size())) {
            flush();
            pacer.noteFlush(System.nanoTime());
        } else if (!buffering) {
            startBuffering();
        }
    }

    private void startBuffering() {
        buffering = true;
        task.host.flusher.wake();
    }

    /** Sends every buffered tuple and ack. It never waits for credit. */
    synchronized void flush() {
        for (int i = 0; i < open.size(); i++) {
            Channel channel = open.get(i);
            channel.send();
            channel.listed = false;
        }
        open.clear();
        acks.flush();
        buffering = false;
    }

    /** Flushes if the task has not been seen at work lately, and reports whether it was buffering. */
    boolean flushIfStalled(long now) {
        boolean was = buffering;
        if (was && now - pacer.pacedAt > Flusher.DELAY_NANOS) {
            synchronized (this) {
                pacer.noteStalled();
                flush();
            }
        }
        return was;
    }

    /** Tells the pacer that work on this many tuples begins, so that a wait for them does not look like a slow task. */
    synchronized void noteWork(long now, int tuples) {
        if (buffering) {
            pacer.pacedAt = now;
            if (pacer.hasLingered(now, open.size())) {
                flush();
                pacer.noteFlush(now);
            }
        } else if (tuples > 1) {
            pacer.noteResumed(now, tuples);
        }
    }
}
