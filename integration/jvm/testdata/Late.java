import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Tuple;

/** Arguments: a folder for the results, a label, and then the names to submit under. The bolt acks each tuple ten tuples later, which is half a second. */
public class Late {
    static class Keeper extends BaseRichBolt {
        private final Queue<Tuple> kept = new ArrayDeque<>();
        private final String file, label;
        private OutputCollector collector;

        Keeper(String file, String label) {
            this.file = file;
            this.label = label;
        }

        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            Numbers.append(file, label + "/" + conf.get("label") + "/" + conf.get("nimbus.thrift.port"));
        }

        public void execute(Tuple tuple) {
            kept.add(tuple);
            if (kept.size() > 10) {
                collector.ack(kept.remove());
            }
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }

    public static void main(String[] args) throws Exception {
        for (int i = 2; i < args.length; i++) {
            TopologyBuilder builder = new TopologyBuilder();
            builder.setSpout("counter", new Numbers.Counter());
            builder.setBolt("keeper", new Keeper(args[0] + "/" + args[i], args[1])).shuffleGrouping("counter");
            Config conf = new Config();
            conf.put("label", args[1]);
            StormSubmitter.submitTopology(args[i], conf, builder.createTopology());
        }
    }
}
