package gale.host;

import java.io.Closeable;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.management.JMException;
import javax.management.ObjectName;

/** Makes stack dumps, heap dumps and flight recordings of this JVM. It needs no tools of a JDK. */
final class Profiler {
    private static final String RECORDING = "name=gale";

    private Profiler() {}

    /** Carries out a request of the worker. A file gets its name only once it is complete. */
    static void run(Message request) throws IOException, JMException, ReflectiveOperationException {
        String action = request.text("Action");
        if (action.equals("record")) {
            String answer = command("jfrStart", RECORDING, "settings=profile");
            if (!answer.contains("Started recording")) {
                throw new IOException(answer);
            }
            return;
        }
        Path file = Paths.get(request.text("File"));
        // The partial file keeps the ending, on which the JVM insists for a heap dump.
        Path part = file.resolveSibling("." + file.getFileName());
        switch (action) {
            case "stacks":
                Files.write(part, command("threadPrint", "-l").getBytes(StandardCharsets.UTF_8));
                break;
            case "heap":
                invoke("com.sun.management:type=HotSpotDiagnostic", "dumpHeap", new Object[] {part.toString(), true}, String.class, boolean.class);
                break;
            default:
                command("jfrStop", RECORDING, "filename=\"" + part + "\"");
                Path folded = Paths.get(request.text("FoldedFile"));
                Files.move(Files.write(folded.resolveSibling("." + folded.getFileName()), fold(part)), folded);
        }
        Files.move(part, file);
    }

    private static String command(String name, String... arguments) throws JMException {
        return (String) invoke("com.sun.management:type=DiagnosticCommand", name, new Object[] {arguments}, String[].class);
    }

    private static Object invoke(String bean, String operation, Object[] arguments, Class<?>... types) throws JMException {
        String[] signature = new String[types.length];
        for (int i = 0; i < types.length; i++) {
            signature[i] = types[i].getName();
        }
        return ManagementFactory.getPlatformMBeanServer().invoke(new ObjectName(bean), operation, arguments, signature);
    }

    /**
     * Returns a recording's samples as folded stacks, the input of flame graphs. Each starts with its thread's component. The
     * reader of recordings is called by reflection, since Java 8 has it only from update 262 on.
     */
    private static List<String> fold(Path recording) throws ReflectiveOperationException, IOException {
        Map<String, Integer> samples = new TreeMap<>();
        Object reader = Class.forName("jdk.jfr.consumer.RecordingFile").getConstructor(Path.class).newInstance(recording);
        try {
            while ((Boolean) get(reader, "hasMoreEvents")) {
                Object event = get(reader, "readEvent");
                if (get(event, "getEventType", "getName").equals("jdk.ExecutionSample") && get(event, "getStackTrace") != null) {
                    samples.merge(stackOf(event), 1, Integer::sum);
                }
            }
        } finally {
            ((Closeable) reader).close();
        }
        List<String> lines = new ArrayList<>();
        samples.forEach((stack, count) -> lines.add(stack + " " + count));
        return lines;
    }

    private static String stackOf(Object event) throws ReflectiveOperationException {
        List<String> names = new ArrayList<>();
        for (Object frame : (List<?>) get(event, "getStackTrace", "getFrames")) {
            names.add(get(frame, "getMethod", "getType", "getName") + "." + get(frame, "getMethod", "getName"));
        }
        Object thread = event.getClass().getMethod("getThread", String.class).invoke(event, "sampledThread");
        names.add(String.valueOf(thread == null ? null : get(thread, "getJavaName")).replaceAll("-executor\\[.*", "").replaceAll("[;\\r\\n]", "_"));
        Collections.reverse(names);
        return String.join(";", names);
    }

    private static Object get(Object start, String... getters) throws ReflectiveOperationException {
        Object result = start;
        for (String getter : getters) {
            result = result.getClass().getMethod(getter).invoke(result);
        }
        return result;
    }
}
