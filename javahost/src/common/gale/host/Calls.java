package gale.host;

import java.lang.reflect.InvocationTargetException;
import java.util.concurrent.Callable;

/** Helps with the calls whose checked exceptions differ between releases, or that are made by reflection. */
final class Calls {
    private Calls() {}

    static <T> T unchecked(Callable<T> call) {
        try {
            return call.call();
        } catch (RuntimeException e) {
            throw e;
        } catch (InvocationTargetException e) {
            throw e.getCause() instanceof RuntimeException ? (RuntimeException) e.getCause() : new RuntimeException(e.getCause());
        } catch (Exception e) {
            throw new RuntimeException(e);
        }
    }

    /** Returns a number in a configuration, which may be written as text. */
    static long number(Object value, long otherwise) {
        if (value == null) {
            return otherwise;
        }
        return value instanceof Number ? ((Number) value).longValue() : Long.parseLong(value.toString().trim());
    }

    static boolean flag(Object value) {
        return "true".equalsIgnoreCase(String.valueOf(value));
    }

    /** Returns a thread that does not keep the JVM alive. It is not started. */
    static Thread daemon(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        return thread;
    }
}
