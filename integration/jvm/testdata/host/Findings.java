import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;

/** Writes down what components see, one line each, in the file that the system property findings names. */
final class Findings {
    private static final Map<String, Boolean> NOTED = new ConcurrentHashMap<>();

    private Findings() {}

    static void note(Object... words) {
        StringJoiner line = new StringJoiner(" ", "", "\n");
        Arrays.stream(words).forEach(word -> line.add(String.valueOf(word)));
        try (OutputStream out = new FileOutputStream(System.getProperty("findings"), true)) {
            out.write(line.toString().getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Is for what happens again and again. */
    static void noteOnce(Object... words) {
        if (NOTED.put(Arrays.toString(words), true) == null) {
            note(words);
        }
    }

    /** Gives a value's class and content, in ASCII. */
    static String describe(Object value) {
        StringBuilder text = new StringBuilder(value == null ? "" : value.getClass().getSimpleName());
        Arrays.deepToString(new Object[] {value}).chars().forEach(c -> text.append(c < ' ' || c > '~' ? "\\" + Integer.toHexString(c) : (char) c));
        return text.toString();
    }

    static void noteOutcome(String what, Runnable call) {
        try {
            call.run();
            note(what, "returns");
        } catch (RuntimeException e) {
            note(what, "throws", e.getClass().getName());
        }
    }
}
