package gale.plugins;

import java.lang.reflect.InvocationTargetException;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.security.auth.IAutoCredentials;

/** Calls the plug-ins that fetch and renew credentials. Each method returns all of the topology's credentials. */
final class Credentials {
    private Credentials() {}

    static Map<String, String> populate(List<Object> plugins, Fields args, Map<String, Object> conf) throws ReflectiveOperationException {
        return apply(plugins, "populateCredentials", args, conf);
    }

    static Map<String, String> renew(List<Object> plugins, Fields args, Map<String, Object> conf) throws ReflectiveOperationException {
        return apply(plugins, "renew", args, conf);
    }

    /** Collects a client's own credentials, such as its Kerberos ticket. */
    static Map<String, String> collect(List<Object> plugins) {
        Map<String, String> credentials = new HashMap<>();
        plugins.forEach(plugin -> ((IAutoCredentials) plugin).populateCredentials(credentials));
        return credentials;
    }

    private static Map<String, String> apply(List<Object> plugins, String method, Fields args, Map<String, Object> conf) throws ReflectiveOperationException {
        Map<String, String> credentials = new HashMap<>(args.map("credentials"));
        Map<String, Object> readOnly = Collections.unmodifiableMap(conf);
        for (Object plugin : plugins) {
            try {
                plugin.getClass().getMethod(method, Map.class, Map.class, String.class).invoke(plugin, credentials, readOnly, args.text("owner"));
            } catch (NoSuchMethodException | InvocationTargetException e) {
                if (e instanceof InvocationTargetException && !(e.getCause() instanceof AbstractMethodError)) {
                    throw e;
                }
                // A plug-in that was compiled against an early Storm 1 has the method only without the owner.
                plugin.getClass().getMethod(method, Map.class, Map.class).invoke(plugin, credentials, readOnly);
            }
        }
        return credentials;
    }
}
