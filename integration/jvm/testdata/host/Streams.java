import java.util.Arrays;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.streams.Pair;
import org.apache.storm.streams.StreamBuilder;
import org.apache.storm.streams.operations.mappers.ValueMapper;
import org.apache.storm.streams.windowing.TumblingWindows;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.tuple.Values;

/** Counts words with the Streams API of Storm 2. */
public final class Streams {
    private Streams() {}

    /** Takes the file for the findings. */
    public static void main(String[] args) throws Exception {
        StreamBuilder builder = new StreamBuilder();
        ScriptedSpout lines = new ScriptedSpout((out, context) -> Arrays.asList("to be", "or not", "to be").forEach(line -> out.emit(new Values(line))), "line");
        builder.newStream(lines, new ValueMapper<String>(0)).window(TumblingWindows.of(BaseWindowedBolt.Count.of(3)))
            .flatMap(line -> Arrays.asList(line.split(" "))).mapToPair(word -> Pair.of(word, 1)).countByKey()
            .forEach(count -> Findings.note("streams count", count));
        Config conf = new Config();
        conf.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Dfindings=" + args[0]);
        StormSubmitter.submitTopology("streams", conf, builder.build());
    }
}
