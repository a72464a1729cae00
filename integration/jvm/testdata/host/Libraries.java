import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.drpc.LinearDRPCTopologyBuilder;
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
import org.apache.storm.windowing.TupleWindow;

/** Submits a topology for each of the libraries in Storm's client. */
public final class Libraries {
    private Libraries() {}

    /** Takes the file for the findings. */
    public static void main(String[] args) throws Exception {
        Config conf = new Config();
        conf.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Dfindings=" + args[0]);
        conf.put(Config.TOPOLOGY_STATE_CHECKPOINT_INTERVAL, 200);
        conf.setMessageTimeoutSecs(300);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new ScriptedSpout((out, context) -> {
            for (long n = 1; n <= 12; n++) {
                out.emit(new Values(n, 1000 * n), n);
            }
        }, "n", "time"));
        builder.setBolt("sliding", new Window("sliding").withWindow(BaseWindowedBolt.Count.of(4), BaseWindowedBolt.Count.of(2))).shuffleGrouping("numbers");
        builder.setBolt("timed", new Window("timed").withTumblingWindow(BaseWindowedBolt.Duration.seconds(5)).withTimestampField("time"))
            .shuffleGrouping("numbers");
        builder.setSpout("summands", new ScriptedSpout((out, context) -> Arrays.asList(1L, 2L, 3L).forEach(n -> out.emit(new Values(n), n)), "n"));
        builder.setBolt("sum", new Sum()).shuffleGrouping("summands");
        StormSubmitter.submitTopology("windows", conf, builder.createTopology());

        LinearDRPCTopologyBuilder drpc = new LinearDRPCTopologyBuilder("shout");
        drpc.addBolt(new Shout(), 2);
        StormSubmitter.submitTopology("drpc", conf, drpc.createRemoteTopology());

        TridentTopology trident = new TridentTopology();
        FixedBatchSpout lines = new FixedBatchSpout(new Fields("line"), 2, new Values("to be"), new Values("or not"), new Values("to be"));
        TridentState counts = trident.newStream("lines", lines).each(new Fields("line"), new Split(), new Fields("word")).groupBy(new Fields("word"))
            .persistentAggregate(new MemoryMapState.Factory(), new Count(), new Fields("count")).parallelismHint(3);
        counts.newValuesStream().peek(count -> Findings.note("trident counts", count.getValues()));
        trident.newDRPCStream("count").groupBy(new Fields("args")).stateQuery(counts, new Fields("args"), new MapGet(), new Fields("count"));
        conf.setNumWorkers(2);
        StormSubmitter.submitTopology("trident", conf, trident.build());
    }

    static final class Window extends BaseWindowedBolt {
        private final String name;

        Window(String name) {
            this.name = name;
        }

        private static List<Object> numbers(List<Tuple> tuples) {
            return tuples.stream().map(tuple -> tuple.getValue(0)).collect(Collectors.toList());
        }

        @Override
        public void execute(TupleWindow window) {
            Findings.note(name, "window", numbers(window.get()), "new", numbers(window.getNew()), "expired", numbers(window.getExpired()));
        }
    }

    static final class Sum extends BaseStatefulBolt<KeyValueState<String, Long>> {
        private transient KeyValueState<String, Long> state;
        private transient OutputCollector collector;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            collector = out;
        }

        @Override
        public void initState(KeyValueState<String, Long> initial) {
            state = initial;
        }

        @Override
        public void execute(Tuple in) {
            state.put("sum", state.get("sum", 0L) + in.getLong(0));
            Findings.note("the state has", state.get("sum"));
            collector.ack(in);
        }
    }

    static final class Shout extends BaseBasicBolt {
        @Override
        public void execute(Tuple in, BasicOutputCollector out) {
            out.emit(new Values(in.getValue(0), in.getString(1) + "!"));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id", "result"));
        }
    }
}
