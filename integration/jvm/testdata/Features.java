import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.hooks.BaseTaskHook;
import org.apache.storm.hooks.info.BoltAckInfo;
import org.apache.storm.state.KeyValueState;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseStatefulBolt;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.trident.TridentState;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.builtin.Count;
import org.apache.storm.trident.operation.builtin.MapGet;
import org.apache.storm.trident.testing.FixedBatchSpout;
import org.apache.storm.trident.testing.MemoryMapState;
import org.apache.storm.trident.testing.Split;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;
import org.apache.storm.windowing.TupleWindow;

/** Submits a topology for each of Storm's larger features. Its argument is a folder for the results. */
public class Features {
    /** Gives the acker more than it can do. */
    public static class SlowAcker extends BaseTaskHook {
        private boolean acker;

        public void prepare(Map<String, Object> conf, TopologyContext context) {
            acker = context.getThisComponentId().equals("__acker");
        }

        public void boltAck(BoltAckInfo info) {
            if (acker) {
                Utils.sleep(100);
            }
        }
    }

    static class Words extends BaseBasicBolt {
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            if (tuple.getLong(0) <= 10) {
                for (String word : "to be or not to be".split(" ")) {
                    collector.emit(new Values(word));
                }
            }
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("word"));
        }
    }

    static class Tally extends BaseBasicBolt {
        private final Map<String, Integer> counts = new HashMap<>();
        private final String file;

        Tally(String file) {
            this.file = file;
        }

        public void execute(Tuple tuple, BasicOutputCollector collector) {
            Numbers.append(file, tuple.getString(0) + "=" + counts.merge(tuple.getString(0), 1, Integer::sum));
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }

    static class Window extends BaseWindowedBolt {
        private final String file;

        Window(String file) {
            this.file = file;
        }

        public void execute(TupleWindow window) {
            Numbers.append(file, window.get().stream().mapToLong(tuple -> tuple.getLong(0)).sum());
        }
    }

    /** Notes each checkpoint that holds a sum. */
    static class Sum extends BaseStatefulBolt<KeyValueState<String, Long>> {
        private final String file;
        private KeyValueState<String, Long> state;
        private OutputCollector collector;

        Sum(String file) {
            this.file = file;
        }

        public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
        }

        public void initState(KeyValueState<String, Long> state) {
            this.state = state;
        }

        public void execute(Tuple tuple) {
            state.put("sum", state.get("sum", 0L) + (tuple.getLong(0) <= 10 ? tuple.getLong(0) : 0));
            collector.ack(tuple);
        }

        public void preCommit(long txid) {
            Numbers.append(file, state.get("sum", 0L));
        }
    }

    static TopologyBuilder counting() {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("counter", new Numbers.Counter());
        return builder;
    }

    static StormTopology trident() {
        TridentTopology topology = new TridentTopology();
        FixedBatchSpout lines = new FixedBatchSpout(new Fields("line"), 1, new Values("to be"), new Values("or not to be"));
        TridentState counts = topology.newStream("lines", lines).each(new Fields("line"), new Split(), new Fields("word"))
            .groupBy(new Fields("word")).persistentAggregate(new MemoryMapState.Factory(), new Count(), new Fields("count"));
        topology.newDRPCStream("count").stateQuery(counts, new Fields("args"), new MapGet(), new Fields("count"));
        return topology.build();
    }

    public static void main(String[] args) throws Exception {
        Map<String, StormTopology> all = new TreeMap<>();
        TopologyBuilder builder = counting();
        builder.setBolt("words", new Words()).shuffleGrouping("counter");
        builder.setBolt("tally", new Tally(args[0] + "/wordcount"), 2).fieldsGrouping("words", new Fields("word"));
        all.put("wordcount", builder.createTopology());

        builder = counting();
        builder.setBolt("window", new Window(args[0] + "/window").withTumblingWindow(BaseWindowedBolt.Count.of(10))).shuffleGrouping("counter");
        all.put("window", builder.createTopology());

        builder = counting();
        builder.setBolt("sum", new Sum(args[0] + "/state")).shuffleGrouping("counter");
        all.put("state", builder.createTopology());

        all.put("trident", trident());
        for (Map.Entry<String, StormTopology> topology : all.entrySet()) {
            StormSubmitter.submitTopology(topology.getKey(), new Config(), topology.getValue());
        }
    }
}
