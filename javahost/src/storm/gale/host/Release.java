package gale.host;

import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/** Reaches the classes and methods that are not alike in all releases of Storm. */
final class Release {
    private Release() {}

    /** Returns null if the release lacks the class. It does not initialize the class. */
    static Class<?> findClass(String name) {
        try {
            return Class.forName(name, false, Release.class.getClassLoader());
        } catch (ClassNotFoundException e) {
            return null;
        }
    }

    static boolean hasClass(String name) {
        return Release.class.getClassLoader().getResource(name.replace('.', '/') + ".class") != null;
    }

    /** Returns a public method by its name and its number of parameters, or null. */
    static Method method(Class<?> type, String name, int parameters) {
        return Arrays.stream(type.getMethods()).filter(m -> m.getName().equals(name) && m.getParameterCount() == parameters).findFirst().orElse(null);
    }

    static Object call(Object target, String name, Object... arguments) {
        return Calls.unchecked(() -> method(target.getClass(), name, arguments.length).invoke(target, arguments));
    }

    static Object callStatic(String type, String name, Object... arguments) {
        return Calls.unchecked(() -> method(findClass(type), name, arguments.length).invoke(null, arguments));
    }

    /** Calls the longest constructor with as many of the arguments as it takes. Later releases have added theirs at the end. */
    static <T> T construct(Class<T> type, List<Object> arguments) {
        Constructor<?> longest = Arrays.stream(type.getConstructors()).filter(c -> c.getParameterCount() <= arguments.size())
            .max(Comparator.comparingInt(Constructor::getParameterCount)).orElseThrow(() -> new IllegalStateException(type + " has no known constructor"));
        return type.cast(Calls.unchecked(() -> longest.newInstance(arguments.subList(0, longest.getParameterCount()).toArray())));
    }
}
