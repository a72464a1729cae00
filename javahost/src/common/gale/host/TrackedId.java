package gale.host;

import com.esotericsoftware.kryo.io.Output;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.apache.storm.tuple.MessageId;
import org.apache.storm.tuple.Tuple;

/**
 * The message id of a tracked tuple, without the hash map that Storm's has. The tuple itself stays a plain TupleImpl,
 * since Storm's state serializer knows only that class.
 */
final class TrackedId extends MessageId {
    final long root;
    final long edge;
    final long[] more;

    TrackedId(long root, long edge, long[] more) {
        super(null);
        this.root = root;
        this.edge = edge;
        this.more = more;
    }

    /** Returns a tuple's id, or null if the tuple is not tracked. */
    static TrackedId of(Tuple tuple) {
        MessageId id = tuple.getMessageId();
        if (id instanceof TrackedId) {
            return (TrackedId) id;
        }
        return id == null || id.getAnchorsToIds().isEmpty() ? null : ofRestored(id);
    }

    /** A tuple that was read back from state has Storm's own id. */
    private static TrackedId ofRestored(MessageId id) {
        TupleTrees trees = new TupleTrees();
        trees.set(id.getAnchorsToIds());
        return new TrackedId(trees.root, trees.edge, trees.more);
    }

    @Override
    public Map<Long, Long> getAnchorsToIds() {
        Map<Long, Long> edges = new HashMap<>();
        edges.put(root, edge);
        for (int i = 0; more != null && i < more.length; i += 2) {
            edges.put(more[i], more[i + 1]);
        }
        return edges;
    }

    @Override
    public Set<Long> getAnchors() {
        return getAnchorsToIds().keySet();
    }

    @Override
    public void serialize(Output out) throws IOException {
        makeId(getAnchorsToIds()).serialize(out);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof MessageId && getAnchorsToIds().equals(((MessageId) other).getAnchorsToIds());
    }

    @Override
    public int hashCode() {
        return getAnchorsToIds().hashCode();
    }

    @Override
    public String toString() {
        return getAnchorsToIds().toString();
    }
}
