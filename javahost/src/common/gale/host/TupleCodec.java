package gale.host;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.serialization.KryoValuesDeserializer;
import org.apache.storm.serialization.KryoValuesSerializer;

/** Encodes and decodes the tuples of a frame, whose layout the Go package hostwire describes. It is for one thread at a time. */
final class TupleCodec {
    static final int NEW_STREAM = 1;
    static final int TRACKED = 2;
    static final int NEW_ROOT = 4;
    static final int MORE_TREES = 8;
    static final int SERIALIZED = 16;

    private static final int MAX_HEADER_BYTES = 1 + 2 * Integer.BYTES + 2 * Long.BYTES;

    private final Map<String, Object> conf;
    /** A serializer of the user's own, which may encrypt, must see every tuple. */
    private final boolean alwaysKryo;
    private KryoValuesSerializer serializer;
    private KryoValuesDeserializer deserializer;

    TupleCodec(Map<String, Object> conf) {
        this.conf = conf;
        Object tupleSerializer = conf.get(Config.TOPOLOGY_TUPLE_SERIALIZER);
        alwaysKryo = tupleSerializer != null && !tupleSerializer.toString().endsWith(".serialization.types.ListDelegateSerializer");
    }

    /** Writes a tuple's flags, stream and trees. lastStream and lastRoot are those of the frame's earlier tuples. */
    static void writeHeader(Frame out, Stream stream, TupleTrees trees, Stream lastStream, long lastRoot) {
        ByteBuffer buffer = out.reserve(MAX_HEADER_BYTES + (trees.more == null ? 0 : Long.BYTES * trees.more.length));
        int flagsAt = buffer.position();
        int flags = 0;
        buffer.put((byte) 0);
        if (stream != lastStream) {
            flags |= NEW_STREAM;
            buffer.putInt(stream.index);
        }
        if (trees.root != 0) {
            flags |= TRACKED;
            if (trees.root != lastRoot) {
                flags |= NEW_ROOT;
                buffer.putLong(trees.root);
            }
            buffer.putLong(trees.edge);
        }
        if (trees.more != null) {
            flags |= MORE_TREES;
            buffer.putInt(trees.more.length / 2);
            for (long word : trees.more) {
                buffer.putLong(word);
            }
        }
        buffer.put(flagsAt, (byte) flags);
    }

    /** Writes values for another JVM. Any that would not come back the same make the whole tuple go through Kryo. */
    void writeForJava(Frame out, int flagsAt, Stream stream, List<Object> values) {
        int start = out.size();
        boolean exact = !alwaysKryo && values.size() == stream.width;
        for (int i = 0; exact && i < stream.width; i++) {
            exact = MessagePack.writeExact(out, values.get(i));
        }
        if (!exact) {
            out.truncate(start);
            byte[] bytes = serialize(values);
            ByteBuffer buffer = out.reserve(Integer.BYTES + bytes.length).putInt(bytes.length).put(bytes);
            buffer.put(flagsAt, (byte) (buffer.get(flagsAt) | SERIALIZED));
        }
    }

    /** Writes values for a task in another language, or throws an UnsupportedValueException. */
    static void writePortable(Frame out, Stream stream, List<Object> values) {
        if (values.size() != stream.width) {
            throw new MessagePack.UnsupportedValueException("it has " + values.size() + " values, and its fields are " + stream.fields);
        }
        for (Object value : values) {
            MessagePack.write(out, value);
        }
    }

    /** Fills a batch that has come from the worker with its tuples. */
    void decode(Batch batch, List<Stream> streams) {
        ByteBuffer in = batch.encoded;
        TupleTrees trees = new TupleTrees();
        Stream stream = null;
        long root = 0;
        while (batch.count < batch.capacity()) {
            int flags = in.get();
            if ((flags & NEW_STREAM) != 0) {
                stream = streams.get(in.getInt());
            } else if (stream == null) {
                throw new IllegalArgumentException("a frame's first tuple names no stream");
            }
            if ((flags & NEW_ROOT) != 0) {
                root = in.getLong();
            }
            trees.clear();
            if ((flags & TRACKED) != 0) {
                trees.root = root;
                trees.edge = in.getLong();
            }
            if ((flags & MORE_TREES) != 0) {
                trees.more = new long[2 * MessagePack.checkCount(in, in.getInt())];
                for (int i = 0; i < trees.more.length; i++) {
                    trees.more[i] = in.getLong();
                }
            }
            boolean serialized = (flags & SERIALIZED) != 0;
            batch.add(stream, serialized ? deserialize(MessagePack.readBytes(in)) : MessagePack.readList(in, stream.width, 0), trees);
        }
        batch.encoded = null;
    }

    private byte[] serialize(List<Object> values) {
        if (serializer == null) {
            serializer = new KryoValuesSerializer(conf);
        }
        return Calls.unchecked(() -> serializer.serialize(values));
    }

    private List<Object> deserialize(byte[] bytes) {
        if (deserializer == null) {
            deserializer = new KryoValuesDeserializer(conf);
        }
        return Calls.unchecked(() -> deserializer.deserialize(bytes));
    }
}
