import backtype.storm.StormSubmitter;
import backtype.storm.generated.StormTopology;
import backtype.storm.tuple.Fields;
import backtype.storm.utils.NimbusClient;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.cluster.*;
import com.alibaba.jstorm.daemon.supervisor.SupervisorInfo;
import com.alibaba.jstorm.schedule.Assignment;
import com.alibaba.jstorm.schedule.default_assign.ResourceWorkerSlot;
import com.alibaba.jstorm.task.TaskInfo;
import com.alibaba.jstorm.task.group.MkFieldsGrouper;
import java.io.*;
import java.util.*;

/** Runs JStorm's own classes, for each line of its input. Facts start with "> ", and each run ends with "= done" or "= failed". */
public class Driver {
    static StormClusterState state;

    public static void main(String[] none) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = line.split("\t");
            try {
                run(words[0], Arrays.copyOfRange(words, 1, words.length));
                System.out.println("\n= done");
            } catch (Throwable e) {
                e.printStackTrace(System.out);
                System.out.println("\n= failed");
            }
        }
    }

    static void run(String verb, String[] args) throws Exception {
        if (verb.equals("submit")) {
            submit(args[0], args[1], args[2], (Map) Utils.from_json(args[3]));
        } else if (verb.equals("state")) {
            describe(args[0]);
        } else if (verb.equals("error")) {
            state().report_task_error(args[0], Integer.parseInt(args[1]), new IllegalStateException(args[2]));
        } else if (verb.equals("number")) {
            number(args[0]);
        } else if (verb.equals("route")) {
            MkFieldsGrouper grouper = new MkFieldsGrouper(new Fields("word"), new Fields("word"), Arrays.asList(0, 1, 2));
            for (String word : args) {
                fact(word, grouper.grouper(Arrays.<Object>asList(word)).get(0));
            }
        } else {
            Class.forName(!verb.equals(verb.toLowerCase()) ? verb : "backtype.storm.command." + verb).getMethod("main", String[].class).invoke(null, (Object) args);
        }
    }

    static void fact(Object... words) {
        StringBuilder line = new StringBuilder(">");
        for (Object word : words) {
            line.append(' ').append(word);
        }
        System.out.println(line);
    }

    static void submit(String jar, String shape, String name, Map conf) throws Exception {
        // The submitter uploads once in a JVM.
        java.lang.reflect.Field uploaded = StormSubmitter.class.getDeclaredField("submittedJar");
        uploaded.setAccessible(true);
        uploaded.set(null, null);
        System.setProperty("storm.jar", jar);
        StormSubmitter.submitTopology(name, conf, (StormTopology) Class.forName(shape).getMethod("build").invoke(null));
    }

    static StormClusterState state() throws Exception {
        return state != null ? state : (state = Cluster.mk_storm_cluster_state(Utils.readStormConfig()));
    }

    static void describe(String id) throws Exception {
        StormBase base = state().storm_base(id, null);
        fact("base", base.getStormName(), base.getStatusString(), base.isEnableMonitor());
        Assignment assignment = state().assignment_info(id, null);
        for (ResourceWorkerSlot worker : assignment.getWorkers()) {
            SupervisorInfo supervisor = state().supervisor_info(worker.getNodeId());
            fact("worker", worker.getHostname(), worker.getPort(), worker.getMemSize(), new TreeSet<>(worker.getTasks()),
                supervisor.getHostName(), supervisor.getWorkerPorts().contains(worker.getPort()));
        }
        fact("backup", state().assignment_bak(base.getStormName()).getAssignment().equals(assignment));
        for (Map.Entry<Integer, TaskInfo> task : state().task_all_info(id).entrySet()) {
            fact("task", task.getKey(), task.getValue().getComponentId(), task.getValue().getComponentType());
        }
        if (state().topology_heartbeat(id) != null) {
            fact("beats", state().topology_heartbeat(id).get_taskHbs().size());
        }
    }

    /** Numbers the tasks of a stored topology as JStorm's Nimbus would. */
    static void number(String id) throws Exception {
        NimbusClient nimbus = NimbusClient.getConfiguredClient(Utils.readStormConfig());
        Map conf = (Map) Utils.from_json(nimbus.getClient().getTopologyConf(id));
        StormTopology system = Common.system_topology(conf, nimbus.getClient().getUserTopology(id));
        for (Map.Entry<Integer, TaskInfo> task : ((Map<Integer, TaskInfo>) Common.mkTaskInfo(conf, system, id)).entrySet()) {
            fact("task", task.getKey(), task.getValue().getComponentId(), task.getValue().getComponentType());
        }
        nimbus.close();
    }
}
