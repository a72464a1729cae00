package gale.host;

import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.TupleImpl;

/**
 * The trees that a new tuple joins, as pairs of a root and an edge id. One instance is reused for all emits of a task.
 *
 * <p>A root is the spout task in the high bits and a serial number in the low ones, exactly as in the Go package flow,
 * so a tree may span both languages. The root 0 means no tree.
 */
final class TupleTrees {
    static final int SERIAL_BITS = 36;

    long root;
    long edge;
    /** The further pairs, or null. The array is never reused. */
    long[] more;

    private long random = new SplittableRandom().nextLong();

    static int spoutTaskOf(long root) {
        return (int) (root >>> SERIAL_BITS);
    }

    /** Returns a random id. The generator is SplitMix64. */
    long newEdgeId() {
        random += 0x9e3779b97f4a7c15L;
        long bits = (random ^ random >>> 30) * 0xbf58476d1ce4e5b9L;
        bits = (bits ^ bits >>> 27) * 0x94d049bb133111ebL;
        return bits ^ bits >>> 31;
    }

    void clear() {
        root = 0;
        more = null;
    }

    /** Makes the new tuple a child of one anchor. */
    void anchorTo(Tuple anchor) {
        TrackedId id = TrackedId.of(anchor);
        clear();
        if (id == null) {
            return;
        }
        root = id.root;
        edge = newEdgeId();
        ((TupleImpl) anchor).updateAckVal(edge);
        if (id.more != null) {
            more = id.more.clone();
            for (int i = 1; i < more.length; i += 2) {
                more[i] = edge;
            }
        }
    }

    /** Makes the new tuple a child of several. Each root appears once, or the tuple's own children would cancel out. */
    void anchorTo(Collection<Tuple> anchors) {
        Map<Long, Long> edges = new HashMap<>();
        for (Tuple anchor : anchors) {
            anchorTo(anchor);
            if (root != 0) {
                edges.merge(root, edge, (a, b) -> a ^ b);
            }
            for (int i = 0; more != null && i < more.length; i += 2) {
                edges.merge(more[i], edge, (a, b) -> a ^ b);
            }
        }
        set(edges);
    }

    void set(Map<Long, Long> edges) {
        clear();
        long[] pairs = new long[2 * edges.size()];
        int used = 0;
        for (Map.Entry<Long, Long> tree : edges.entrySet()) {
            pairs[used++] = tree.getKey();
            pairs[used++] = tree.getValue();
        }
        if (used > 0) {
            root = pairs[0];
            edge = pairs[1];
            more = used > 2 ? Arrays.copyOfRange(pairs, 2, used) : null;
        }
    }
}
