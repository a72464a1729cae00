import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Tuple;
import org.slf4j.LoggerFactory;

/** The argument is a name. The bolt of "broken" cannot be prepared, and that of any other logs much and writes to the process's stderr. */
public class Troubled {
    static class Store extends BaseRichBolt {
        private transient java.io.PrintStream stderr;

        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            if (conf.get("topology.name").equals("broken")) {
                throw new IllegalStateException("cannot open the store", new java.io.IOException("no such table"));
            }
            // Storm sends System.err to its log. The JVM itself and native libraries write to the descriptor.
            stderr = new java.io.PrintStream(new java.io.FileOutputStream(java.io.FileDescriptor.err), true);
        }

        public void execute(Tuple tuple) {
            LoggerFactory.getLogger("store").info(new String(new char[500]).replace('\0', 'x'));
            stderr.println("stderr has " + tuple.getValue(0));
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("counter", new Numbers.Counter());
        builder.setBolt("store", new Store()).shuffleGrouping("counter");
        Config conf = new Config();
        conf.setNumAckers(0);
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
    }
}
