import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;

/** The Java side of package board, and the texts of package shapes. */
final class Board {
    static final int CELL = 128, RING = 1 << 16;
    static final int STOP = 0, SUBMITTED = CELL, EMITTED = 2 * CELL, ACKED = 3 * CELL, FAILED = 4 * CELL,
        ARRIVED = 5 * CELL, LATENCIES = 7 * CELL;

    static ByteBuffer open(String dir) {
        try (RandomAccessFile file = new RandomAccessFile(new File(dir, "board"), "rw")) {
            return file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, file.length()).order(ByteOrder.nativeOrder());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static void signIn(String dir, String component, int task) {
        String pid = ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
        try {
            new File(dir, "task." + pid + "." + component + "." + task).createNewFile();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static String[] texts(boolean sentences) {
        if (!sentences) {
            return new String[] {new String(new char[100]).replace('\0', 'x')};
        }
        String[] texts = new String[4096], words = new String[10];
        int state = 1;
        for (int i = 0; i < texts.length; i++) {
            for (int j = 0; j < words.length; j++) {
                state = state * 1664525 + 1013904223;
                words[j] = "word" + (state >>> 8) % 10000;
            }
            texts[i] = String.join(" ", words);
        }
        return texts;
    }
}
