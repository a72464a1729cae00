import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** Is started by the generator and stopped by the sink. It writes the Outcome of ../../nexmark/outcome.go. */
final class Meter {
    static String dir;
    static volatile long events;
    private static long warmUp, began, checkpoints;
    private static long allTicks, compilerTicks;

    static synchronized void start(long eventsSoFar) throws IOException {
        warmUp = eventsSoFar;
        compilerTicks = compilerTicks();
        allTicks = allTicks();
        began = System.nanoTime();
        checkpoints = 0;
    }

    static synchronized void checkpointed() { checkpoints++; }

    static synchronized void stop(long rows, long checksum) throws IOException {
        double seconds = (System.nanoTime() - began) / 1e9, compiling = (compilerTicks() - compilerTicks) / 100.0;
        double cpu = (allTicks() - allTicks) / 100.0 - compiling;
        long peakKiB = Long.parseLong(Files.readString(Path.of("/proc/self/status")).replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1"));
        Files.writeString(Path.of(dir, "outcome.json"), "{\"Events\":" + events + ",\"WarmUp\":" + warmUp + ",\"Rows\":" + rows
            + ",\"Checksum\":" + checksum + ",\"Seconds\":" + seconds
            + ",\"CPUSeconds\":" + cpu + ",\"CompilerSeconds\":" + compiling + ",\"Checkpoints\":" + checkpoints + ",\"PeakMiB\":" + peakKiB / 1024 + "}");
    }

    private static long allTicks() throws IOException { return ticks(Files.readString(Path.of("/proc/self/stat"))); }

    /** The just-in-time compilers count as warm-up whenever they run. Their threads must not end, or their time would count. */
    private static long compilerTicks() throws IOException {
        long ticks = 0;
        try (DirectoryStream<Path> threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (Path thread : threads) {
                try {
                    String stat = Files.readString(thread.resolve("stat"));
                    ticks += stat.contains(" CompilerThre") ? ticks(stat) : 0;
                } catch (IOException e) {
                    if (Files.exists(thread)) {
                        throw e;
                    }
                }
            }
        }
        return ticks;
    }

    private static long ticks(String stat) {
        String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ");
        int user = 11, system = 12;
        return Long.parseLong(fields[user]) + Long.parseLong(fields[system]);
    }
}
