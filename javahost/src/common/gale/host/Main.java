package gale.host;

import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** The main class. It reads the worker's frames, until the worker is gone. */
public final class Main {
    private static final int EXIT_ORPHANED = 2;

    private final Link link;
    private final Shutdown shutdown;
    /** Take what may be slow or may call user code off the reading thread. */
    private final ExecutorService controls = singleThread("gale-control");
    private final ExecutorService reports = singleThread("gale-report");
    private final ExecutorService profiles = singleThread("gale-profile");

    private Main() throws IOException {
        // The link has descriptors of its own, since user code prints to stdout, and its children may inherit stdin.
        link = new Link(new FileInputStream("/dev/fd/3"), new FileOutputStream("/dev/fd/4"), Main::halt);
        shutdown = new Shutdown(link);
    }

    /** Runs the host. The worker passes no arguments. */
    public static void main(String[] args) throws IOException {
        Main main = new Main();
        main.shutdown.install();
        try {
            main.run();
        } catch (IOException e) {
            halt();
        } catch (Throwable e) {
            main.shutdown.crash(null, e);
        }
    }

    private static ExecutorService singleThread(String name) {
        return Executors.newSingleThreadExecutor(body -> Calls.daemon(name, body));
    }

    private static void halt() {
        Runtime.getRuntime().halt(EXIT_ORPHANED);
    }

    private void run() throws IOException {
        Message start = readMessage().part("Start");
        if (start.integer("Version") != Frame.PROTOCOL_VERSION) {
            throw new IllegalStateException("the worker speaks version " + start.integer("Version") + " of the protocol, and this host " + Frame.PROTOCOL_VERSION);
        }
        Host host = new Host(link, shutdown, start);
        host.control(readMessage().part("Control"));
        shutdown.setHost(host);
        controls.execute(host::start);
        while (true) {
            ByteBuffer frame = link.read();
            byte kind = frame.get();
            if (kind == Frame.MESSAGE) {
                handle(host, new Message(MessagePack.read(frame)));
            } else {
                host.receive(kind, frame);
            }
        }
    }

    private Message readMessage() throws IOException {
        ByteBuffer frame = link.read();
        frame.get();
        return new Message(MessagePack.read(frame));
    }

    private void handle(Host host, Message message) {
        if (message.has("Control")) {
            controls.execute(() -> host.control(message.part("Control")));
        } else if (message.flag("Report")) {
            reports.execute(() -> link.send("Report", host.reporter.report()));
        } else if (message.has("Profile")) {
            profiles.execute(() -> profile(message.part("Profile")));
        } else if (message.flag("Close")) {
            shutdown.request();
        }
    }

    private void profile(Message request) {
        String error = "";
        try {
            Profiler.run(request);
        } catch (Exception e) {
            error = e.toString();
        }
        link.send("Profiled", new Message().put("Error", error));
    }
}
