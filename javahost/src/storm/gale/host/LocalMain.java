package gale.host;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;

/**
 * Runs a main class for gale local. It tells gale when the class has returned, since --local-ttl counts from then. It
 * also ends the JVM once a LocalCluster of the class's own is closed, because such a cluster leaves threads behind.
 */
public final class LocalMain {
    private static final long POLL_MILLIS = 100;

    private static volatile boolean returned;

    private LocalMain() {
    }

    /** The arguments are the file to create at the return, the class, and the class's own. */
    public static void main(String[] args) throws Exception {
        Thread watcher = new Thread(LocalMain::exitAfterOwnCluster, "gale-local");
        watcher.setDaemon(true);
        watcher.start();
        Method main = Class.forName(args[1]).getMethod("main", String[].class);
        main.setAccessible(true);
        try {
            main.invoke(null, (Object) Arrays.copyOfRange(args, 2, args.length));
        } catch (InvocationTargetException e) {
            e.getCause().printStackTrace();
            System.exit(1);
        }
        Files.createFile(Paths.get(args[0]));
        returned = true;
    }

    private static void exitAfterOwnCluster() {
        boolean opened = false;
        while (true) {
            boolean open = isClusterOpen();
            opened |= open;
            if (returned && opened && !open) {
                System.exit(0);
            }
            try {
                Thread.sleep(POLL_MILLIS);
            } catch (InterruptedException e) {
                return;
            }
        }
    }

    /** The supervisors of Storm 1.2 and 2 have a thread for each slot, for as long as they run. */
    private static boolean isClusterOpen() {
        Thread[] threads = new Thread[2 * Thread.activeCount()];
        return Arrays.stream(threads, 0, Thread.enumerate(threads)).anyMatch(t -> t.getName().startsWith("SLOT_"));
    }
}
