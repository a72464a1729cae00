package gale.host;

import java.nio.ByteBuffer;
import java.util.Arrays;

/** Acks for the trees of one spout task. They need no credit. */
final class AckBatch {
    // The kinds have the numbers of AckKind in the Go package flow.
    static final byte ACK = 0;
    static final byte FAIL = 1;
    static final byte RESET_TIMEOUT = 2;
    static final byte FAIL_ALL = 10;

    private static final int ACK_BYTES = 2 * Long.BYTES + 1;

    final int spoutTask;
    int count;
    /** A root and an edge id for each ack. */
    long[] words;
    byte[] kinds;

    AckBatch(int spoutTask, int capacity) {
        this.spoutTask = spoutTask;
        words = new long[2 * capacity];
        kinds = new byte[capacity];
    }

    /** Adds an ack. Consecutive acks of one tree become one. */
    void add(byte kind, long root, long edges) {
        int last = count - 1;
        if (last >= 0 && words[2 * last] == root && kinds[last] == kind) {
            words[2 * last + 1] ^= edges;
            return;
        }
        if (count == kinds.length) {
            words = Arrays.copyOf(words, 4 * count);
            kinds = Arrays.copyOf(kinds, 2 * count);
        }
        words[2 * count] = root;
        words[2 * count + 1] = edges;
        kinds[count++] = kind;
    }

    Frame encode(int from, Frame frame) {
        ByteBuffer out = frame.begin(Frame.ACKS).reserve(2 * Integer.BYTES + count * ACK_BYTES).putInt(from).putInt(spoutTask);
        for (int i = 0; i < count; i++) {
            out.putLong(words[2 * i]).putLong(words[2 * i + 1]).put(kinds[i]);
        }
        return frame;
    }

    /** Reads the acks that follow a frame's two task ids. */
    static AckBatch decode(int spoutTask, ByteBuffer in) {
        AckBatch acks = new AckBatch(spoutTask, Math.max(in.remaining() / ACK_BYTES, 1));
        while (in.hasRemaining()) {
            long root = in.getLong();
            long edges = in.getLong();
            acks.add(in.get(), root, edges);
        }
        return acks;
    }
}
