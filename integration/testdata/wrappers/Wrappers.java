import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.flux.wrappers.bolts.FluxShellBolt;
import org.apache.storm.generated.DRPCExecutionException;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.grouping.PartialKeyGrouping;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.topology.*;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.utils.DRPCClient;

/** Submits a word count of Java's wrappers, first with one that has code of its own. Its argument is a folder. */
public class Wrappers {
    public static void main(String[] args) throws Exception {
        try {
            submit(new Derived(), args[0]);
        } catch (RuntimeException e) {
            System.out.println("refused: " + ((InvalidTopologyException) e.getCause()).get_msg());
        }
        submit(new Split(), args[0]);
    }

    static void submit(Split split, String dir) throws Exception {
        split.setEnv(Map.of("SCRIPT", "resources/split.py"));
        split.changeChildCWD(false);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("sentences", new Sentences());
        builder.setBolt("split", split).customGrouping("sentences", new PartialKeyGrouping(new Fields("sentence")));
        builder.setBolt("count", new FluxShellBolt(new String[] {"python3", "count.py"})).fieldsGrouping("split", new Fields("word"));
        Config conf = new Config();
        conf.put("test.dir", dir);
        StormSubmitter.submitTopology("wrappers", conf, builder.createTopology());
    }

    static class Sentences extends ShellSpout implements IRichSpout {
        Sentences() { super("python3", "-u", "sentences.py"); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("sentence")); }
        public Map<String, Object> getComponentConfiguration() { return null; }
    }

    static class Split extends ShellBolt implements IRichBolt {
        Split() { super("sh", "-c", "exec python3 $SCRIPT"); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("word")); }
        public Map<String, Object> getComponentConfiguration() { return Map.of("own", 1); }
    }

    static class Filtering extends Split {
        @Override public void execute(Tuple input) {}
    }

    static class Derived extends Filtering {}

    /** Calls the function "factors" with each argument. */
    public static class Call {
        public static void main(String[] args) throws Exception {
            try (DRPCClient client = DRPCClient.getConfiguredClient(new Config())) {
                for (String arg : args) {
                    try {
                        System.out.println(arg + ": " + client.execute("factors", arg));
                    } catch (DRPCExecutionException e) {
                        System.out.println(arg + ": " + e.get_type());
                    }
                }
            }
        }
    }
}
