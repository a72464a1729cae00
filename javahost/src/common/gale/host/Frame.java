package gale.host;

import java.nio.ByteBuffer;
import java.util.Arrays;

/** A frame for the Go worker while it is being written. The Go package hostwire describes the layout. */
final class Frame {
    static final int PROTOCOL_VERSION = 1;
    static final int MAX_BYTES = 48 << 20;

    /** The most tuples or acks in a frame that the worker decodes, and the most tuples in one for another JVM. */
    static final int MAX_COUNT = 512;
    static final int MAX_OPAQUE_COUNT = 4096;

    static final byte MESSAGE = 1;
    static final byte TUPLES = 2;
    static final byte ACKS = 3;
    static final byte CREDIT = 4;

    private static final int LENGTH_BYTES = 4;
    private static final int INITIAL_BYTES = 256;
    private static final int MAX_RETAINED_BYTES = 1 << 20;

    private ByteBuffer buffer = ByteBuffer.allocate(INITIAL_BYTES);

    /** Discards the content, and begins a frame of this kind. */
    Frame begin(byte kind) {
        if (buffer.capacity() > MAX_RETAINED_BYTES) {
            buffer = ByteBuffer.allocate(INITIAL_BYTES);
        }
        buffer.clear();
        buffer.putInt(0).put(kind);
        return this;
    }

    /** Returns the buffer, with room for this many more bytes. An earlier result is no longer valid. */
    ByteBuffer reserve(int bytes) {
        if (buffer.remaining() < bytes) {
            int size = buffer.position();
            buffer = ByteBuffer.wrap(Arrays.copyOf(buffer.array(), Math.max(2 * buffer.capacity(), Math.addExact(size, bytes))));
            buffer.position(size);
        }
        return buffer;
    }

    int size() {
        return buffer.position();
    }

    void truncate(int size) {
        buffer.position(size);
    }

    /** Fills in the length, and returns an array that starts with the frame. */
    byte[] finish() {
        return buffer.putInt(0, size() - LENGTH_BYTES).array();
    }
}
