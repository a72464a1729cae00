package gale.host;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs a task's errors, and passes them to the worker, which shows the first few of each interval. */
final class ErrorReporter {
    private static final Logger LOG = LoggerFactory.getLogger(ErrorReporter.class);
    private static final int MAX_CHARS = 16 << 10;
    /** Keeps a bolt that fails every tuple from filling the disk. */
    private static final int MAX_PER_INTERVAL = 100;
    private static final long INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final Link link;
    private final int task;
    private long since = System.nanoTime();
    private int count;

    ErrorReporter(Link link, int task) {
        this.link = link;
        this.task = task;
    }

    static String describe(Throwable error) {
        StringWriter text = new StringWriter();
        error.printStackTrace(new PrintWriter(text));
        String whole = text.toString();
        // The end has the root cause, and the start has the call that failed.
        return whole.length() <= MAX_CHARS ? whole : whole.substring(0, MAX_CHARS / 2) + "\n...\n" + whole.substring(whole.length() - MAX_CHARS / 3);
    }

    void report(Throwable error) {
        if (admit()) {
            send(describe(error));
        }
    }

    void report(String message) {
        if (admit()) {
            send(message);
        }
    }

    private synchronized boolean admit() {
        long now = System.nanoTime();
        if (now - since > INTERVAL_NANOS) {
            since = now;
            count = 0;
        }
        return count < MAX_PER_INTERVAL && ++count > 0;
    }

    private void send(String message) {
        LOG.error("Task {}: {}", task, message);
        link.send("Error", new Message().put("Task", task).put("Message", message));
    }
}
