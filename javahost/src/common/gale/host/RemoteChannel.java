package gale.host;

import java.util.List;

/** A channel to a task outside this JVM. It encodes each tuple at once, since user code may change the values afterwards. */
final class RemoteChannel extends Channel {
    static final int MAX_TUPLE_BYTES = 32 << 20;
    private static final int FULL_BYTES = 256 << 10;

    private final int from;
    private final Link link;
    /** It is null if the receiver is not Java. */
    private final TupleCodec javaCodec;
    private final Frame frame = new Frame();

    private int count;
    private int payloadAt;
    private Stream lastStream;
    private long lastRoot;

    RemoteChannel(int from, int to, Credit credit, Link link, TupleCodec javaCodec) {
        super(to, credit, javaCodec == null ? Frame.MAX_COUNT : Frame.MAX_OPAQUE_COUNT);
        this.from = from;
        this.link = link;
        this.javaCodec = javaCodec;
    }

    @Override
    void openBatch(int capacity) {
        payloadAt = frame.begin(Frame.TUPLES).reserve(3 * Integer.BYTES).putInt(from).putInt(to).putInt(0).position();
        lastStream = null;
        lastRoot = 0;
    }

    @Override
    void add(Stream stream, List<Object> values, TupleTrees trees) {
        int start = frame.size();
        try {
            TupleCodec.writeHeader(frame, stream, trees, lastStream, lastRoot);
            if (javaCodec == null) {
                TupleCodec.writePortable(frame, stream, values);
            } else {
                javaCodec.writeForJava(frame, start, stream, values);
            }
            if (frame.size() - start > MAX_TUPLE_BYTES) {
                throw new MessagePack.UnsupportedValueException("it is larger than " + (MAX_TUPLE_BYTES >> 20) + " MiB; emit a reference to the data");
            }
        } catch (RuntimeException | Error e) {
            frame.truncate(start);
            throw e;
        }
        lastStream = stream;
        lastRoot = trees.root == 0 ? lastRoot : trees.root;
        count++;
        room = frame.size() < FULL_BYTES ? room - 1 : 0;
    }

    @Override
    int sendBatch() {
        int sent = count;
        if (sent > 0) {
            count = 0;
            frame.reserve(0).putInt(payloadAt - Integer.BYTES, sent);
            credit.spend(sent, frame.size() - payloadAt, System.nanoTime());
            link.send(frame);
        }
        return sent;
    }
}
