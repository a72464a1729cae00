package gale.host;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/**
 * The two pipes to the Go worker. It uses streams and not channels, since a channel closes when user code has left the
 * calling thread interrupted.
 */
final class Link {
    private static final int READ_BUFFER_BYTES = 64 << 10;

    private final DataInputStream in;
    private final OutputStream out;
    private final Runnable onLost;

    /** onLost is called when the worker is gone. */
    Link(InputStream in, OutputStream out, Runnable onLost) {
        this.in = new DataInputStream(new BufferedInputStream(in, READ_BUFFER_BYTES));
        this.out = out;
        this.onLost = onLost;
    }

    /** Returns the next frame, positioned at its kind. One thread reads. */
    ByteBuffer read() throws IOException {
        int length = in.readInt();
        if (length < 1 || length > Frame.MAX_BYTES) {
            throw new IOException("a frame of " + length + " bytes is outside the limit of " + Frame.MAX_BYTES);
        }
        byte[] frame = new byte[length];
        in.readFully(frame);
        return ByteBuffer.wrap(frame);
    }

    /** Writes a frame. The worker always reads, so this blocks only briefly. */
    synchronized void send(Frame frame) {
        try {
            out.write(frame.finish(), 0, frame.size());
        } catch (IOException e) {
            onLost.run();
        }
    }

    void send(String kind, Object content) {
        Frame frame = new Frame().begin(Frame.MESSAGE);
        MessagePack.write(frame, new Message().put(kind, content).fields());
        send(frame);
    }

    /** Tells the worker that the oldest batch from one task to another is consumed. */
    void sendCredit(int from, int to, int tuples, int bytes) {
        Frame frame = new Frame().begin(Frame.CREDIT);
        frame.reserve(4 * Integer.BYTES).putInt(from).putInt(to).putInt(tuples).putInt(bytes);
        send(frame);
    }
}
