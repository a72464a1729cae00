import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;

/**
 * Runs many of Storm's command classes in one JVM, since each would take seconds to start.
 * A line of input is a label, a class and its arguments, with tabs between.
 */
public class Verbs {
    public static void main(String[] ignored) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split("\t");
            // Each has a thread, because monitor never returns.
            new Thread(() -> System.out.println("\n" + words[0] + run(words[1], Arrays.copyOfRange(words, 2, words.length)))).start();
        }
    }

    static String run(String command, String[] args) {
        try {
            Class.forName(command).getMethod("main", String[].class).invoke(null, (Object) args);
            return " succeeded";
        } catch (Throwable failure) {
            (failure instanceof InvocationTargetException ? failure.getCause() : failure).printStackTrace(System.out);
            return " failed";
        }
    }
}
