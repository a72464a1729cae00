package gale.plugins;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.storm.utils.Utils;

/** The main class. It answers the daemon's requests, each on a thread of its own, until the daemon is gone. */
public final class Main {
    private static final long CLEANUP_MILLIS = 5000;
    private static final int EXIT_OUT_OF_MEMORY = 3;

    /** The daemon limits how many requests are under way. */
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Plugins plugins = new Plugins();
    private final OutputStream replies;

    private Main(OutputStream replies) {
        this.replies = replies;
    }

    /** Runs the host. The argument is the directory of its files, which it removes at the end in case the daemon was killed. */
    public static void main(String[] args) throws IOException, InterruptedException {
        // The link has descriptors of its own, since plug-ins print to stdout.
        Main main = new Main(new FileOutputStream("/dev/fd/4"));
        main.serve(new DataInputStream(new BufferedInputStream(new FileInputStream("/dev/fd/3"))));
        File directory = new File(args[0]);
        new Thread(() -> {
            main.plugins.cleanup();
            remove(directory);
            // Shutdown hooks run too, since a library may write its last audit records in one.
            System.exit(0);
        }, "gale-cleanup").start();
        // A cleanup or a hook that hangs must not keep the JVM alive.
        Thread.sleep(CLEANUP_MILLIS);
        remove(directory);
        Runtime.getRuntime().halt(0);
    }

    private static void remove(File directory) {
        File[] files = directory.listFiles();
        for (File file : files == null ? new File[0] : files) {
            file.delete();
        }
        directory.delete();
    }

    private void serve(DataInputStream requests) {
        while (true) {
            byte[] body;
            try {
                body = new byte[requests.readInt()];
                requests.readFully(body);
            } catch (IOException e) {
                return;
            }
            Fields request = new Fields(Utils.fromCompressedJsonConf(body));
            threads.execute(() -> answer(request));
        }
    }

    private void answer(Fields request) {
        Map<String, Object> reply = new HashMap<>();
        reply.put("id", request.integer("id"));
        try {
            reply.put("result", plugins.call(request.text("method"), request.part("args")));
        } catch (OutOfMemoryError e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(EXIT_OUT_OF_MEMORY);
        } catch (Throwable e) {
            e.printStackTrace();
            reply.put("error", describe(e));
        }
        byte[] body = Utils.toCompressedJsonConf(reply);
        try {
            synchronized (replies) {
                replies.write(ByteBuffer.allocate(Integer.BYTES + body.length).putInt(body.length).put(body).array());
            }
        } catch (IOException e) {
            System.err.println("cannot reply, since the daemon is gone: " + e);
        }
    }

    private static String describe(Throwable thrown) {
        if (thrown instanceof Plugins.SetupException) {
            return thrown.getMessage() + (thrown.getCause() == null ? "" : ": " + describe(thrown.getCause()));
        }
        boolean isWrapper = thrown instanceof InvocationTargetException || thrown instanceof ExceptionInInitializerError;
        return isWrapper && thrown.getCause() != null ? describe(thrown.getCause()) : thrown.toString();
    }
}
