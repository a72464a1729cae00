import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.apache.storm.cluster.ClusterStateContext;
import org.apache.storm.cluster.ClusterUtils;
import org.apache.storm.cluster.DaemonType;
import org.apache.storm.cluster.ExecutorBeat;
import org.apache.storm.cluster.IStateStorage;
import org.apache.storm.cluster.IStormClusterState;
import org.apache.storm.generated.Assignment;
import org.apache.storm.generated.ErrorInfo;
import org.apache.storm.generated.NimbusSummary;
import org.apache.storm.generated.StormBase;
import org.apache.storm.nimbus.NimbusInfo;
import org.apache.storm.utils.Utils;

/** Prints what Storm's own classes find in ZooKeeper, a fact a line. */
public class ReadClusterState {
    public static void main(String[] args) throws Exception {
        Map<String, Object> conf = Utils.readStormConfig();
        ClusterStateContext context = new ClusterStateContext(DaemonType.UNKNOWN, conf);
        IStateStorage nodes = ClusterUtils.mkStateStorage(conf, conf, context);
        IStormClusterState state = ClusterUtils.mkStormClusterState(nodes, context);

        for (NimbusSummary nimbus : state.nimbuses()) {
            fact("nimbus", nimbus.get_host(), nimbus.get_port());
        }
        for (String latch : nodes.get_children("/leader-lock", false)) {
            NimbusInfo leader = NimbusInfo.parse(new String(nodes.get_data("/leader-lock/" + latch, false)));
            fact("leader", leader.getHost(), leader.getPort());
        }
        state.allSupervisorInfo().values().forEach(s -> fact("supervisor", s.get_hostname(), s.get_meta()));
        for (String id : state.activeStorms()) {
            StormBase base = state.stormBase(id, null);
            Assignment assignment = state.remoteAssignmentInfo(id, null);
            Map<List<Long>, ?> executors = assignment.get_executor_node_port();
            fact("topology", base.get_name(), base.get_status());
            fact("assignment", new HashSet<>(executors.values()).size(), "workers", executors.size(), "executors");
            long acked = 0;
            for (ExecutorBeat beat : state.executorBeats(id, assignment.get_executor_node_port()).values()) {
                if (beat.getStats() != null && beat.getStats().get_specific().is_set_spout()) {
                    Map<String, Long> byStream = beat.getStats().get_specific().get_spout().get_acked().get(":all-time");
                    acked += byStream == null ? 0 : byStream.getOrDefault("default", 0L);
                }
            }
            fact("acked", acked);
            for (String component : base.get_component_executors().keySet()) {
                for (ErrorInfo error : state.errors(id, component)) {
                    fact("error", component, error.get_error());
                }
            }
        }
        for (String key : state.activeKeys()) {
            fact("blob", key, state.blobstoreInfo(key));
        }
        System.exit(0);
    }

    static void fact(Object... words) {
        StringBuilder line = new StringBuilder("fact:");
        for (Object word : words) {
            line.append(' ').append(word);
        }
        System.out.println(line);
    }
}
