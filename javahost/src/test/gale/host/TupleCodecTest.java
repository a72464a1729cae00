package gale.host;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.Utils;
import org.junit.jupiter.api.Test;

class TupleCodecTest {
    private static final List<Stream> STREAMS = Arrays.asList(new Stream(0, "a", "one", new Fields("x")), new Stream(1, "a", "two", new Fields("x", "y")));
    private static final List<Object> PORTABLE = Arrays.asList(null, true, 1, 1L, -33L, Long.MIN_VALUE, 1.5f, -0.0, "", "caf\u00e9 \ud83d\ude00",
        String.join("", Collections.nCopies(300, "x")), BigInteger.TEN.pow(30), new BigDecimal("1.50"), Instant.ofEpochSecond(-1, 5),
        Arrays.asList(1, "a"), Collections.singletonMap("k", 2L));
    private static final List<Object> FOR_JAVA = Arrays.asList(null, 1, 1L, (short) 1, 'c', 2.5, "ascii", "caf\u00e9", "half \ud83d", BigInteger.ONE,
        new ArrayList<>(Arrays.asList(1, 2L)));
    /** The length and the kind of a frame. */
    private static final int PREFIX_BYTES = 5;

    private final TupleCodec codec = new TupleCodec(Utils.readDefaultConfig());
    private final Frame frame = new Frame().begin(Frame.TUPLES);
    private final Random random = new Random(1);

    private Batch decode(byte[] bytes, int count) {
        Batch batch = new Batch(1, null, count);
        batch.encoded = ByteBuffer.wrap(bytes, PREFIX_BYTES, frame.size() - PREFIX_BYTES);
        codec.decode(batch, STREAMS);
        return batch;
    }

    private void writePortable(Object value) {
        TupleCodec.writeHeader(frame, STREAMS.get(0), new TupleTrees(), null, 0);
        TupleCodec.writePortable(frame, STREAMS.get(0), Collections.singletonList(value));
    }

    @Test
    void anotherJvmGetsTheSameValuesStreamsAndTrees() {
        Batch sent = new Batch(1, null, 500);
        Stream lastStream = null;
        long lastRoot = 0;
        while (sent.count < sent.capacity()) {
            Stream stream = STREAMS.get(random.nextInt(2));
            List<Object> values = new ArrayList<>();
            stream.fields.forEach(field -> values.add(FOR_JAVA.get(random.nextInt(FOR_JAVA.size()))));
            TupleTrees trees = new TupleTrees();
            trees.root = random.nextInt(3);
            trees.edge = random.nextLong();
            trees.more = trees.root != 0 && random.nextInt(4) == 0 ? new long[] {7, random.nextLong()} : null;
            int start = frame.size();
            TupleCodec.writeHeader(frame, stream, trees, lastStream, lastRoot);
            codec.writeForJava(frame, start, stream, values);
            sent.add(stream, values, trees);
            lastStream = stream;
            lastRoot = trees.root == 0 ? lastRoot : trees.root;
        }
        Batch got = decode(frame.finish(), sent.count);
        for (int i = 0; i < sent.count; i++) {
            assertEquals(Arrays.asList(sent.stream(i), sent.values(i), sent.messageId(i)), Arrays.asList(got.stream(i), got.values(i), got.messageId(i)));
        }
        assertNull(got.encoded);
    }

    @Test
    void portableValuesKeepTheirTypes() {
        PORTABLE.forEach(this::writePortable);
        Batch got = decode(frame.finish(), PORTABLE.size());
        for (int i = 0; i < PORTABLE.size(); i++) {
            assertEquals(PORTABLE.get(i), got.values(i).get(0));
        }
    }

    @Test
    void aValueThatOnlyJavaHasIsNamed() {
        Exception refusal = assertThrows(MessagePack.UnsupportedValueException.class, () -> writePortable(Arrays.asList(new UUID(1, 2))));
        assertTrue(refusal.getMessage().contains("java.util.UUID"), refusal.getMessage());
        List<Object> cycle = new ArrayList<>();
        cycle.add(cycle);
        assertThrows(MessagePack.UnsupportedValueException.class, () -> writePortable(cycle));
    }

    /** Any other exception, or an OutOfMemoryError for a false length, fails the test. */
    @Test
    void damagedFramesAreRefused() {
        PORTABLE.forEach(this::writePortable);
        int refused = 0;
        for (int i = 0; i < 20_000; i++) {
            byte[] damaged = frame.finish().clone();
            // Kryo's bytes are left to Kryo, so no flag for them is set.
            damaged[PREFIX_BYTES + random.nextInt(frame.size() - PREFIX_BYTES)] = (byte) (random.nextInt() & ~TupleCodec.SERIALIZED);
            try {
                decode(damaged, PORTABLE.size());
            } catch (IllegalArgumentException | IndexOutOfBoundsException | BufferUnderflowException | DateTimeException e) {
                refused++;
            }
        }
        assertTrue(refused > 0);
    }
}
