import java.util.Arrays;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.testing.TestWordSpout;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Tuple;

/** Main classes as people run them with storm local. */
public class LocalMains {
    static class Print extends BaseBasicBolt {
        @Override
        public void execute(Tuple tuple, BasicOutputCollector out) {
            System.out.println("a word has arrived");
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
        }
    }

    static StormTopology words() {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("words", new TestWordSpout());
        builder.setBolt("print", new Print()).shuffleGrouping("words");
        return builder.createTopology();
    }

    public static class Submits {
        public static void main(String[] args) throws Exception {
            System.out.println("arguments: " + Arrays.toString(args));
            StormSubmitter.submitTopology("words", new Config(), words());
        }
    }

    public static class Fails {
        public static void main(String[] args) {
            throw new IllegalStateException("told to fail");
        }
    }

    public static class OwnCluster {
        public static void main(String[] args) throws Exception {
            LocalCluster cluster = new LocalCluster();
            cluster.submitTopology("words", new Config(), words());
            if (args[0].equals("closed")) {
                cluster.close();
            }
            System.out.println("the cluster is " + args[0]);
        }
    }
}
