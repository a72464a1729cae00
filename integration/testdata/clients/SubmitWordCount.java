import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.Bolt;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.generated.NullStruct;
import org.apache.storm.generated.ShellComponent;
import org.apache.storm.generated.SpoutSpec;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.StreamInfo;
import org.apache.storm.testing.TestWordSpout;
import org.apache.storm.topology.TopologyBuilder;

/** The main class for "storm jar". Its arguments are NAME PYTHON DIR [BLOB], or else NAME for a topology of Java code. */
public class SubmitWordCount {
    public static void main(String[] args) throws Exception {
        Config conf = new Config();
        if (args.length == 1) {
            TopologyBuilder builder = new TopologyBuilder();
            builder.setSpout("words", new TestWordSpout());
            StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
            return;
        }
        String python = args[1];
        conf.put("test.dir", args[2]);
        if (args.length > 3) {
            conf.put("topology.blobstore.map", Map.of(args[3], Map.of("uncompress", false)));
        }
        conf.setNumWorkers(2);
        conf.setMaxSpoutPending(20);
        SpoutSpec sentences = new SpoutSpec(shell(python, "sentences.py"), common(1, Map.of(), "sentence"));
        Bolt split = new Bolt(shell(python, "split.py"),
            common(1, from("sentences", Grouping.shuffle(new NullStruct())), "word"));
        Bolt count = new Bolt(shell(python, "count.py"),
            common(2, from("split", Grouping.fields(List.of("word")))));
        StormSubmitter.submitTopology(args[0], conf,
            new StormTopology(Map.of("sentences", sentences), Map.of("split", split, "count", count), Map.of()));
    }

    static ComponentObject shell(String python, String script) {
        return ComponentObject.shell(new ShellComponent(python, script));
    }

    static Map<GlobalStreamId, Grouping> from(String component, Grouping grouping) {
        return Map.of(new GlobalStreamId(component, "default"), grouping);
    }

    static ComponentCommon common(int parallelism, Map<GlobalStreamId, Grouping> inputs, String... fields) {
        ComponentCommon common = new ComponentCommon(inputs, Map.of("default", new StreamInfo(List.of(fields), false)));
        common.set_parallelism_hint(parallelism);
        return common;
    }
}
