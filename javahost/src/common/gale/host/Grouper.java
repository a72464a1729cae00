package gale.host;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.grouping.CustomStreamGrouping;

/** Applies the grouping of one subscription, for one sending task. The task's outbox guards it. */
final class Grouper {
    private enum Kind { SHUFFLE, FIELDS, ALL, DIRECT, CUSTOM }

    /** Under a fields grouping one exhausted channel stops the sender, so each keeps room for a few more tuples. */
    private static final int MIN_KEYED_CREDIT = 8;
    private static final int MIN_CREDIT = 2;

    final String bolt;
    /** The channels that the sender may choose between when it must wait, or null if it has no choice. */
    final Channel[] alternatives;

    private final Task task;
    private final Kind kind;
    private final Channel[] channels;
    /** The channels that a shuffle takes while they have room. */
    private Channel[] preferred;
    private int[] keyFields;
    private CustomStreamGrouping custom;
    private int turn = ThreadLocalRandom.current().nextInt(Short.MAX_VALUE);

    /** grouping is null for a metrics consumer, which is shuffled. */
    Grouper(Task task, Stream stream, String bolt, Grouping grouping) {
        this.task = task;
        this.bolt = bolt;
        kind = kindOf(grouping);
        List<Integer> targets = targets(task.host.graph, grouping);
        channels = new Channel[targets.size()];
        for (int i = 0; i < channels.length; i++) {
            channels[i] = task.outbox.channelTo(targets.get(i), kind == Kind.SHUFFLE ? MIN_CREDIT : MIN_KEYED_CREDIT);
            channels[i].closesCycle |= stream.backEdges.contains(bolt);
        }
        boolean loadAware = kind == Kind.SHUFFLE && !Calls.flag(task.conf.get("topology.disable.loadaware.messaging"));
        alternatives = loadAware ? channels : null;
        preferred = Arrays.stream(channels).filter(LocalChannel.class::isInstance).toArray(Channel[]::new);
        if (!loadAware || !Adapter.shufflePrefersLocalTasks() || grouping != null && grouping.is_set_none() || preferred.length == 0) {
            preferred = channels;
        }
        if (kind == Kind.FIELDS) {
            keyFields = grouping.get_fields().stream().mapToInt(stream.fields::fieldIndex).toArray();
        } else if (kind == Kind.CUSTOM) {
            custom = (CustomStreamGrouping) (grouping.is_set_custom_object()
                ? Components.construct(grouping.get_custom_object()) : Components.deserialize(grouping.get_custom_serialized()));
            custom.prepare(task.host.adapter.groupingContext(task), new GlobalStreamId(stream.component, stream.id), targets);
        }
    }

    private static Kind kindOf(Grouping grouping) {
        if (grouping == null) {
            return Kind.SHUFFLE;
        } else if (grouping.is_set_fields()) {
            // A global grouping has no fields. It is a shuffle over the lowest task.
            return grouping.get_fields().isEmpty() ? Kind.SHUFFLE : Kind.FIELDS;
        } else if (grouping.is_set_all()) {
            return Kind.ALL;
        } else if (grouping.is_set_direct()) {
            return Kind.DIRECT;
        }
        return grouping.is_set_custom_object() || grouping.is_set_custom_serialized() ? Kind.CUSTOM : Kind.SHUFFLE;
    }

    private List<Integer> targets(Graph graph, Grouping grouping) {
        List<Integer> all = new ArrayList<>(graph.componentToTasks.get(bolt));
        if (grouping != null && grouping.is_set_fields() && grouping.get_fields().isEmpty()) {
            return all.subList(0, 1);
        }
        if (grouping != null && grouping.is_set_local_or_shuffle() && all.stream().anyMatch(graph.workerTasks::contains)) {
            all.retainAll(graph.workerTasks);
        }
        return all;
    }

    boolean isDirect() {
        return kind == Kind.DIRECT;
    }

    /** Reports whether every tuple goes to exactly one task, which {@link #pick} chooses. */
    boolean picksOne() {
        return kind == Kind.SHUFFLE || kind == Kind.FIELDS;
    }

    Channel pick(List<Object> values) {
        if (channels.length == 1) {
            return channels[0];
        }
        return keyFields == null ? shuffle() : channels[Adapter.taskIndexOfKey(values, keyFields, channels.length)];
    }

    /** Takes the tasks in turn. If it is load-aware, it skips those that have no credit. */
    private Channel shuffle() {
        if (alternatives == null) {
            return next(channels);
        }
        Channel ready = nextWithRoom(preferred);
        if (ready == null && preferred != channels) {
            ready = nextWithRoom(channels);
        }
        if (ready != null) {
            return ready;
        }
        Channel least = preferred[0];
        for (Channel channel : preferred) {
            least = channel.credit.inFlight() < least.credit.inFlight() ? channel : least;
        }
        return least;
    }

    private Channel nextWithRoom(Channel[] candidates) {
        for (int i = 0; i < candidates.length; i++) {
            Channel channel = next(candidates);
            if (channel.room > 0 || channel.credit.hasRoom()) {
                return channel;
            }
        }
        return null;
    }

    private Channel next(Channel[] candidates) {
        turn = turn + 1 < candidates.length ? turn + 1 : (turn + 1) % candidates.length;
        return candidates[turn];
    }

    /**
     * Returns a task in this JVM for a tuple that cannot leave it, or null if the grouping allows none. Storm's shuffle
     * leaves the worker so rarely that such tuples work there.
     */
    Channel localAlternative() {
        return preferred == channels ? null : next(preferred);
    }

    /** Adds the channels that get a tuple which is not emitted directly. */
    void addTargets(List<Object> values, List<Channel> targets) {
        switch (kind) {
            case DIRECT:
                throw new IllegalArgumentException("Cannot do regular emit to direct stream");
            case ALL:
                targets.addAll(Arrays.asList(channels));
                break;
            case CUSTOM:
                for (int chosen : custom.chooseTasks(task.id, values)) {
                    int index = chosen - channels[0].to;
                    if (index < 0 || index >= channels.length) {
                        throw new IllegalArgumentException(custom.getClass().getName() + " chose task " + chosen + ", which is no task of \"" + bolt + "\"");
                    }
                    targets.add(channels[index]);
                }
                break;
            default:
                targets.add(pick(values));
        }
    }
}
