import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.grouping.CustomStreamGrouping;
import org.apache.storm.serialization.IKryoDecorator;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerTopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.FailedException;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Probes what Storm 1, Storm 2 and JStorm have in common. No finding depends on which worker has a task. */
public final class Core {
    static final int TIMEOUT_SECS = 8;

    private Core() {}

    /** Takes the file for the findings. */
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        StormSubmitter.submitTopology("conformance", add(builder, args[0]), builder.createTopology());
    }

    static Config add(TopologyBuilder builder, String findings) {
        addValues(builder);
        addGroupings(builder);
        addTrees(builder);
        builder.setBolt("context", new ContextProbe(), 1).setNumTasks(2).shuffleGrouping("values", "unread-by-others")
            .addConfiguration("own.number", 7).addConfiguration(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 1);
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.setMessageTimeoutSecs(TIMEOUT_SECS);
        conf.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Dfindings=" + findings);
        conf.put("shared.list", Arrays.asList(1, 2.5, "three", 1L << 40));
        conf.registerSerialization(Point.class, PointSerializer.class);
        conf.registerDecorator(Decorator.class);
        return conf;
    }

    static class Point {
        final int x;

        Point(int x) {
            this.x = x;
        }

        @Override
        public String toString() {
            return "x=" + x;
        }
    }

    static final class DecoratedPoint extends Point {
        DecoratedPoint(int x) {
            super(x);
        }
    }

    /** Is the only way in which a point can leave its worker. */
    public static final class PointSerializer extends Serializer {
        @Override
        public void write(Kryo kryo, Output out, Object point) {
            out.writeInt(((Point) point).x);
        }

        @Override
        public Object read(Kryo kryo, Input in, Class type) {
            return type == Point.class ? new Point(in.readInt()) : new DecoratedPoint(in.readInt());
        }
    }

    /** Registers one more class. */
    public static final class Decorator implements IKryoDecorator {
        @Override
        public void decorate(Kryo kryo) {
            kryo.register(DecoratedPoint.class, new PointSerializer());
        }
    }

    private static void addValues(TopologyBuilder builder) {
        builder.setSpout("values", new ScriptedSpout((out, context) -> {
            Object[] values = {null, "", "caf\u00e9 \ud83d\ude00", "half \ud83d", "nul \0", 1, -1L, Long.MIN_VALUE, (short) 2, (byte) 3, 'c', Float.NaN, -0.0,
                true, BigInteger.TEN.pow(30), new byte[] {1, -1}, new ArrayList<>(Arrays.asList(1, 2L)), new HashSet<>(Arrays.asList("a")),
                new HashMap<>(Collections.singletonMap(1, "one")), new Point(4), new DecoratedPoint(5)};
            for (int i = 0; i < values.length; i++) {
                out.emit(new Values(values[i]), i);
            }
        }, "value") {
            @Override
            public void declareOutputFields(OutputFieldsDeclarer declarer) {
                super.declareOutputFields(declarer);
                declarer.declareStream("unread-by-others", new Fields("b", "a"));
            }
        });
        builder.setBolt("value-sink", ScriptedBolt.sink(true), 4).allGrouping("values");
    }

    static final class FirstAndLast implements CustomStreamGrouping {
        private List<Integer> tasks;

        @Override
        public void prepare(WorkerTopologyContext context, GlobalStreamId stream, List<Integer> targets) {
            tasks = new ArrayList<>(new TreeSet<>(targets));
        }

        @Override
        public List<Integer> chooseTasks(int from, List<Object> values) {
            return values.get(0) instanceof String ? Arrays.asList(tasks.get(0), tasks.get(tasks.size() - 1)) : Collections.emptyList();
        }
    }

    private static void addGroupings(TopologyBuilder builder) {
        builder.setSpout("keys", new ScriptedSpout((out, context) -> {
            Object[] keys = {"a", "b", "polygenelubricants", "\u4e16\u754c", 0, -7, 7L, -1L << 33, 2.5, true, new ArrayList<>(Arrays.asList("x", 1))};
            for (int i = 0; i < keys.length; i++) {
                Findings.note("emit of", Findings.describe(keys[i]), "returns", new TreeSet<>(out.emit(new Values(keys[i], i), i)));
            }
            context.getComponentTasks("by-task").forEach(task -> out.emitDirect(task, "direct", new Values("for", task), "direct " + task));
            Findings.note("an emit to nobody returns", out.emit("unread", new Values("x", 0), "to nobody"));
        }, "key", "n"));
        builder.setBolt("by-key", ScriptedBolt.sink(true), 2).setNumTasks(5).fieldsGrouping("keys", new Fields("key"));
        builder.setBolt("by-both", ScriptedBolt.sink(true), 1).setNumTasks(3).fieldsGrouping("keys", new Fields("n", "key"));
        builder.setBolt("by-lowest", ScriptedBolt.sink(true), 2).globalGrouping("keys");
        builder.setBolt("by-custom", ScriptedBolt.sink(true), 1).setNumTasks(3).customGrouping("keys", new FirstAndLast());
        builder.setBolt("by-task", ScriptedBolt.sink(true), 2).directGrouping("keys", "direct");
        builder.setBolt("by-shuffle", ScriptedBolt.sink(false), 2).shuffleGrouping("values");
        builder.setBolt("by-none", ScriptedBolt.sink(false), 2).noneGrouping("values");
        builder.setBolt("by-locality", ScriptedBolt.sink(false), 2).localOrShuffleGrouping("values");
    }

    static final class Judge extends BaseBasicBolt {
        @Override
        public void execute(Tuple in, BasicOutputCollector out) {
            if (in.getString(0).endsWith("failed")) {
                throw new FailedException();
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
        }
    }

    private static void addTrees(TopologyBuilder builder) {
        builder.setSpout("trees", new ScriptedSpout((out, context) -> {
            for (String name : Arrays.asList("acked", "failed", "dropped", "unanchored and failed", "from a thread", "from a thread and failed",
                "held 1", "joined", "held 2", "joined and failed")) {
                out.emit(new Values(name), name);
            }
        }, "name"));
        List<Tuple> held = new ArrayList<>();
        builder.setBolt("relay", new ScriptedBolt((in, out, context) -> {
            String name = in.getStringByField("name");
            Runnable pass = () -> {
                out.emit(name.startsWith("unanchored") ? null : new ArrayList<>(held), new Values(name));
                held.forEach(out::ack);
                held.clear();
            };
            if (name.startsWith("from a thread")) {
                new Thread(() -> {
                    out.emit(in, new Values(name));
                    out.ack(in);
                }).start();
            } else if (!name.equals("dropped") && held.add(in) && !name.startsWith("held")) {
                pass.run();
            }
        }, "name")).shuffleGrouping("trees");
        builder.setBolt("judge", new Judge(), 2).allGrouping("relay");
    }

    static final class ContextProbe extends ScriptedBolt {
        ContextProbe() {
            super((in, out, context) -> Findings.noteOnce("tick for", context.getThisTaskId(), in.getSourceComponent(), in.getSourceStreamId(),
                in.getSourceTask(), in.getFields(), in.getValue(0).getClass()), "out");
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            super.prepare(conf, context, out);
            String task = "context of " + context.getThisTaskId();
            Findings.note(task, context.getThisComponentId(), context.getThisTaskIndex(), context.maxTopologyMessageTimeout(),
                context.getStormId().startsWith("conformance-"), context.getThisWorkerTasks().contains(context.getThisTaskId()));
            Findings.note(task, Findings.describe(conf.get("own.number")), conf.get(Config.TOPOLOGY_NAME),
                ((List<?>) conf.get("shared.list")).stream().map(Findings::describe).collect(Collectors.toList()));
            Findings.note(task, context.getComponentOutputFields("values", "unread-by-others"), context.getThisOutputFields("default"),
                context.getThisSources().containsKey(new GlobalStreamId("values", "unread-by-others")),
                new TreeMap<>(context.getTargets("keys").get("default")).keySet());
            Findings.note(task, new TreeSet<>(context.getComponentTasks("by-key")), context.getComponentId(1), context.getTaskData("none"));
        }
    }
}
