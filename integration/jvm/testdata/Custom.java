import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.networktopography.DNSToSwitchMapping;
import org.apache.storm.nimbus.ITopologyActionNotifierPlugin;
import org.apache.storm.nimbus.ITopologyValidator;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.security.INimbusCredentialPlugin;
import org.apache.storm.security.auth.ICredentialsRenewer;
import org.apache.storm.security.auth.ReqContext;
import org.apache.storm.security.auth.authorizer.SimpleACLAuthorizer;

/** One plug-in of each kind, as a user would write it for Storm 1 or 2. Files in the directory "custom.dir" steer them. */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Custom {
    private static Path file(String name) {
        return Paths.get(System.getProperty("custom.dir"), name);
    }

    private static void note(String name, String line) {
        try {
            Files.write(file(name), (line + "\n").getBytes(StandardCharsets.UTF_8), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void misbehave(String kind) {
        if (Files.exists(file(kind + ".exits"))) {
            System.exit(7);
        } else if (Files.exists(file(kind + ".throws"))) {
            throw new IllegalStateException("the " + kind + " is broken");
        }
        while (Files.exists(file(kind + ".hangs"))) {
            java.util.concurrent.locks.LockSupport.park();
        }
    }

    public static final class Authorizer extends SimpleACLAuthorizer {
        @Override
        public boolean permit(ReqContext context, String operation, Map topologyConf) {
            misbehave("authorizer");
            boolean onDuty = context.principal().getName().equals("bob") && operation.matches("deactivate|getTopologyInfo")
                && context.remoteAddress().isLoopbackAddress();
            return onDuty || super.permit(context, operation, topologyConf);
        }
    }

    public static final class Validator implements ITopologyValidator {
        private int slots;

        public void prepare(Map conf) {
            misbehave("start");
            // Storm's daemons see the numbers of storm.yaml as Integer.
            slots = (Integer) conf.get("custom.slots");
        }

        public void validate(String name, Map topologyConf, StormTopology topology) throws InvalidTopologyException {
            misbehave("validator");
            if (name.startsWith("test")) {
                throw new InvalidTopologyException("no tests here, " + ReqContext.context().principal().getName() + " \u00e9" + topology.get_spouts().keySet());
            }
            topologyConf.put("custom.checked", slots);
        }
    }

    public static final class Notifier implements ITopologyActionNotifierPlugin {
        public void prepare(Map conf) {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> note("actions", "hook")));
        }

        public void notify(String name, String action) {
            note("actions", ReqContext.context().principal().getName() + ":" + action + ":" + name);
        }

        public void cleanup() {
            note("actions", "cleanup");
        }
    }

    public static final class Tokens implements INimbusCredentialPlugin, ICredentialsRenewer {
        public void prepare(Map conf) {}

        public void populateCredentials(Map credentials, Map topologyConf) {}

        public void populateCredentials(Map credentials, Map topologyConf, String owner) {
            credentials.put("token", owner + "/" + topologyConf.get("topology.name") + "/" + topologyConf.get("custom.checked"));
        }

        public void renew(Map credentials, Map topologyConf) {}

        public void renew(Map credentials, Map topologyConf, String owner) {
            credentials.put("renewed", credentials.get("token"));
        }

        public void shutdown() {}
    }

    public static final class Racks implements DNSToSwitchMapping {
        public Map<String, String> resolve(List<String> names) {
            Map<String, String> racks = new TreeMap<>();
            names.forEach(name -> racks.put(name, "/rack-of-" + name));
            note("racks", racks.toString());
            return racks;
        }
    }

    /** Puts each topology into the highest free slot of the supervisor with the label "tier: gold". */
    public static final class Scheduler extends org.apache.storm.scheduler.DefaultScheduler {
        @Override
        public void schedule(Topologies topologies, Cluster cluster) {
            misbehave("scheduler");
            // Storm 1 calls the rack mapper only now.
            cluster.getNetworkTopography();
            for (SupervisorDetails supervisor : cluster.getSupervisors().values()) {
                if (!"gold".equals(((Map) supervisor.getSchedulerMeta()).get("tier")) || supervisor.getTotalMemory() <= 0) {
                    continue;
                }
                for (TopologyDetails topology : topologies.getTopologies()) {
                    if (!cluster.getUnassignedExecutors(topology).isEmpty() && topology.getTopology().get_spouts_size() > 0) {
                        WorkerSlot slot = Collections.max(cluster.getAvailableSlots(supervisor), (a, b) -> a.getPort() - b.getPort());
                        cluster.assign(slot, topology.getId(), cluster.getUnassignedExecutors(topology));
                    }
                }
            }
        }
    }
}
