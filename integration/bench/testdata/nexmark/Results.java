import java.io.IOException;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** The sinks of ../../nexmark/sinks.go. With key fields it logs changes, and without them it sums up the rows. */
record Results<T>(Results.Digester<T> digester, int fields, int keyFields) implements Sink<T> {
    interface Digester<T> extends Serializable {
        /** Returns the hash of a row's first fields. */
        long digest(T row, int fields);

        default boolean isDeleted(T row) { return false; }
    }

    static long number(long digest, long n) { return (digest + n + 1) * Events.GOLDEN; }

    static long text(long digest, long length, long first, long last) { return number(digest, length << 16 | first << 8 | last); }

    public SinkWriter<T> createWriter(WriterInitContext context) throws IOException { return keyFields == 0 ? new Appender() : new Upserter(); }

    private final class Appender implements SinkWriter<T> {
        long rows, checksum;

        public void write(T row, Context context) {
            rows++;
            checksum += Events.mix(digester.digest(row, fields));
        }

        public void flush(boolean endOfInput) throws IOException {
            if (endOfInput) {
                Meter.stop(rows, checksum);
            }
        }

        public void close() {}
    }

    private final class Upserter implements SinkWriter<T> {
        final ByteBuffer log = ByteBuffer.allocateDirect(1 << 16).order(ByteOrder.LITTLE_ENDIAN);
        final FileChannel file;

        Upserter() throws IOException { file = FileChannel.open(Path.of(Meter.dir, "changes"), StandardOpenOption.CREATE, StandardOpenOption.APPEND); }

        public void write(T row, Context context) throws IOException {
            log.putLong(digester.digest(row, keyFields)).putLong(digester.isDeleted(row) ? 0 : digester.digest(row, fields));
            if (!log.hasRemaining()) {
                flush(false);
            }
        }

        public void flush(boolean endOfInput) throws IOException {
            for (log.flip(); log.hasRemaining(); ) {
                file.write(log);
            }
            log.clear();
            if (endOfInput) {
                Meter.stop(0, 0);
            }
        }

        public void close() throws IOException { file.close(); }
    }
}
