package gale.plugins;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.security.auth.Subject;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.networktopography.DNSToSwitchMapping;
import org.apache.storm.nimbus.ITopologyActionNotifierPlugin;
import org.apache.storm.nimbus.ITopologyValidator;
import org.apache.storm.security.auth.IAuthorizer;
import org.apache.storm.security.auth.ReqContext;
import org.apache.storm.security.auth.SingleUserPrincipal;
import org.apache.storm.utils.Utils;

/** Creates the configured plug-ins, and hands each request to the one that it is for. */
final class Plugins {
    /** Maps each kind of plug-in to its interface. Those are names, since a client's installation lacks Nimbus's interfaces. */
    private static final Map<String, String> INTERFACES = new HashMap<>();

    static {
        INTERFACES.put("authorizer", "security.auth.IAuthorizer");
        INTERFACES.put("impersonationAuthorizer", "security.auth.IAuthorizer");
        INTERFACES.put("validator", "nimbus.ITopologyValidator");
        INTERFACES.put("notifier", "nimbus.ITopologyActionNotifierPlugin");
        INTERFACES.put("credentialPlugin", "security.INimbusCredentialPlugin");
        INTERFACES.put("credentialRenewer", "security.auth.ICredentialsRenewer");
        INTERFACES.put("autoCredentials", "security.auth.IAutoCredentials");
        INTERFACES.put("scheduler", "scheduler.IScheduler");
        INTERFACES.put("rackMapper", "networktopography.DNSToSwitchMapping");
    }

    /** The daemon sends no other request until "start" is answered, and nothing changes these afterwards. */
    private final Map<String, List<Object>> byKind = new HashMap<>();
    private final List<Object> prepared = new CopyOnWriteArrayList<>();
    private volatile Map<String, Object> conf;
    private volatile Scheduler scheduler;

    /** Says that a plug-in cannot be used, in words for the operator. */
    static final class SetupException extends Exception {
        private static final long serialVersionUID = 1;

        SetupException(String message, Throwable cause) {
            super(message, cause);
        }
    }

    Object call(String method, Fields args) throws Exception {
        ReqContext context = contextOf(args.part("caller"));
        switch (method) {
            case "check":
                for (Fields plugin : args.parts("plugins")) {
                    load(plugin);
                }
                return null;
            case "start":
                start(args.parts("plugins"));
                return null;
            case "permit":
                return ((IAuthorizer) one(args.text("kind"))).permit(context, args.text("operation"), args.has("live") ? merged(args) : args.map("conf"));
            case "validate":
                return validate(args);
            case "notify":
                ((ITopologyActionNotifierPlugin) one("notifier")).notify(args.text("name"), args.text("action"));
                return null;
            case "populate":
                return Credentials.populate(all("credentialPlugin"), args, merged(args));
            case "renew":
                return Credentials.renew(all("credentialRenewer"), args, merged(args));
            case "collect":
                return Credentials.collect(all("autoCredentials"));
            case "schedule":
                return scheduler.schedule(args);
            case "resolve":
                return new HashMap<>(((DNSToSwitchMapping) one("rackMapper")).resolve(args.list("hosts")));
            default:
                throw new IllegalArgumentException("unknown method " + method);
        }
    }

    private static Class<?> load(Fields plugin) throws SetupException {
        String subject = plugin.text("key") + " names " + plugin.text("class");
        String required = "org.apache.storm." + INTERFACES.get(plugin.text("kind"));
        Class<?> type = find(required, subject + ", but this installation of Storm lacks the jars of its daemons; set STORM_HOME to a whole one");
        Class<?> found = find(plugin.text("class"), subject + ", which cannot be loaded; put its jars into Storm's extlib-daemon directory, or remove the key");
        if (!type.isAssignableFrom(found)) {
            throw new SetupException(subject + ", which does not implement " + required, null);
        }
        return found;
    }

    private static Class<?> find(String name, String failure) throws SetupException {
        try {
            return Class.forName(name, false, Plugins.class.getClassLoader());
        } catch (ClassNotFoundException | LinkageError e) {
            throw new SetupException(failure, e);
        }
    }

    private void start(List<Fields> plugins) throws SetupException {
        conf = Utils.readStormConfig();
        for (Fields plugin : plugins) {
            Class<?> type = load(plugin);
            String kind = plugin.text("kind");
            try {
                Object instance = type.getConstructor().newInstance();
                if (kind.equals("scheduler")) {
                    scheduler = new Scheduler(instance, conf);
                } else if (!kind.equals("rackMapper")) {
                    type.getMethod("prepare", Map.class).invoke(instance, conf);
                }
                byKind.computeIfAbsent(kind, unused -> new ArrayList<>()).add(instance);
                prepared.add(instance);
            } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
                throw new SetupException(plugin.text("key") + " names " + type.getName() + ", which fails to start", e);
            }
        }
    }

    private List<Object> all(String kind) {
        return byKind.getOrDefault(kind, Collections.emptyList());
    }

    private Object one(String kind) {
        return all(kind).get(0);
    }

    /** Returns a topology's configuration laid over the daemon's, as Storm passes it. */
    private Map<String, Object> merged(Fields args) {
        Map<String, Object> merged = new HashMap<>(conf);
        merged.putAll(args.map("conf"));
        return merged;
    }

    /** Sets the thread's request context, from which any plug-in can learn who is calling. */
    private static ReqContext contextOf(Fields caller) throws UnknownHostException {
        ReqContext.reset();
        ReqContext context = ReqContext.context();
        Subject subject = new Subject();
        if (caller.has("principal")) {
            subject.getPrincipals().add(new SingleUserPrincipal(caller.text("principal")));
        }
        context.setSubject(subject);
        if (caller.has("realPrincipal")) {
            context.setRealPrincipal(new SingleUserPrincipal(caller.text("realPrincipal")));
        }
        if (caller.has("address")) {
            context.setRemoteAddress(InetAddress.getByName(caller.text("address")));
        }
        return context;
    }

    /** Storm stores whatever a validator has changed in its arguments, so a changed configuration or topology is returned. */
    private Map<String, Object> validate(Fields args) {
        Map<String, Object> topologyConf = Utils.fromCompressedJsonConf(args.bytes("conf"));
        StormTopology topology = Utils.thriftDeserialize(StormTopology.class, args.bytes("code"));
        StormTopology original = topology.deepCopy();
        Map<String, Object> result = new HashMap<>();
        try {
            ((ITopologyValidator) one("validator")).validate(args.text("name"), topologyConf, topology);
        } catch (InvalidTopologyException e) {
            result.put("refusal", String.valueOf(e.get_msg()));
            return result;
        }
        if (!topologyConf.equals(Utils.fromCompressedJsonConf(args.bytes("conf")))) {
            result.put("conf", topologyConf);
        }
        if (!topology.equals(original)) {
            result.put("code", Base64.getEncoder().encodeToString(Utils.thriftSerialize(topology)));
        }
        return result;
    }

    /** Calls whichever of its two names a plug-in's interface has for the end. */
    void cleanup() {
        for (Object plugin : prepared) {
            for (String name : new String[] {"cleanup", "shutdown"}) {
                try {
                    plugin.getClass().getMethod(name).invoke(plugin);
                } catch (NoSuchMethodException e) {
                    continue;
                } catch (ReflectiveOperationException e) {
                    e.printStackTrace();
                }
            }
        }
    }
}
