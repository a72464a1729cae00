package gale.host;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.apache.storm.tuple.MessageId;

/**
 * Tuples from one task to another, in the order of their emits. Batches are not pooled: new arrays die young, while
 * pooled ones would be old, and make every collection scan them.
 */
final class Batch {
    final int from;
    final Task to;
    int count;
    /** The next tuple to execute. */
    int next;
    /** The credit of a sender in this JVM. It is null if the worker or a timer has sent the batch. */
    Credit credit;
    /** The tuples of a batch that has come from the worker, until the receiver decodes them. */
    ByteBuffer encoded;
    /** The size of the encoded tuples, or 0 if the batch has not come from the worker. */
    int encodedBytes;

    private Object[] values;
    private Stream firstStream;
    /** Each tuple's stream. It is null while all have the first one. */
    private Stream[] streams;
    /** A root and an edge id for each tuple. It is null while none is tracked. */
    private long[] trees;
    private long[][] moreTrees;

    Batch(int from, Task to, int capacity) {
        this.from = from;
        this.to = to;
        values = new Object[capacity];
    }

    int capacity() {
        return values.length;
    }

    void add(Stream stream, List<Object> tuple, TupleTrees joins) {
        int at = count++;
        values[at] = tuple;
        if (stream != firstStream || streams != null) {
            setStream(at, stream);
        }
        if (joins.root == 0) {
            return;
        }
        if (trees == null) {
            trees = new long[2 * values.length];
        }
        trees[2 * at] = joins.root;
        trees[2 * at + 1] = joins.edge;
        if (joins.more != null) {
            if (moreTrees == null) {
                moreTrees = new long[values.length][];
            }
            moreTrees[at] = joins.more;
        }
    }

    private void setStream(int at, Stream stream) {
        if (at == 0) {
            firstStream = stream;
            return;
        }
        if (streams == null) {
            streams = new Stream[values.length];
            Arrays.fill(streams, 0, at, firstStream);
        }
        streams[at] = stream;
    }

    @SuppressWarnings("unchecked")
    List<Object> values(int at) {
        return (List<Object>) values[at];
    }

    Stream stream(int at) {
        return streams == null ? firstStream : streams[at];
    }

    boolean isTracked(int at) {
        return trees != null && trees[2 * at] != 0;
    }

    MessageId messageId(int at) {
        if (!isTracked(at)) {
            return MessageId.makeUnanchored();
        }
        return new TrackedId(trees[2 * at], trees[2 * at + 1], moreTrees == null ? null : moreTrees[at]);
    }
}
