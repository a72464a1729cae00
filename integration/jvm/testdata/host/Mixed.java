import java.util.Map;
import java.util.UUID;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Has the bolt "split" of examples/wordcount, which is Go, between a Java spout and a Java bolt. */
public final class Mixed {
    private Mixed() {}

    /** Takes the file for the findings. */
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("lines", new ScriptedSpout((out, context) -> {
            out.emit(new Values("to be"), "text");
            out.emit(new Values(new UUID(1, 2)), "object");
        }, "line"));
        builder.setBolt("split", new Split()).shuffleGrouping("lines");
        builder.setBolt("sink", ScriptedBolt.sink(false), 2).fieldsGrouping("split", new Fields("word"));
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.setMessageTimeoutSecs(3600);
        conf.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Dfindings=" + args[0]);
        StormSubmitter.submitTopology("mixed", conf, builder.createTopology());
    }

    static final class Split extends ShellBolt implements IRichBolt {
        Split() {
            super("sh", "gale-topology/launch.sh", "split");
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("word"));
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }
}
