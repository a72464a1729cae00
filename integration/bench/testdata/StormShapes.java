import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.IRichSpout;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/**
 * Submits a shape: NAME KIND ACKED DIR, with the settings of topology.yaml on the class path.
 * With backtype.storm in the imports, this is also the program for JStorm.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public class StormShapes {
    public static void main(String[] args) throws Exception {
        Shape shape = new Shape(args[1], Boolean.parseBoolean(args[2]), args[3]);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("spout", shape.is("pystorm") ? new PystormSpout(shape) : shape.is("latency") ? new ClockSpout(shape) : shape.is("idle") ? new IdleSpout(shape) : new Spout(shape), 1);
        IRichBolt middle = shape.is("pystorm") ? new Script(shape.pystorm("Split"))
            : shape.is("shell") ? new Script("python3", shape.dir + "/split.py") : shape.words() ? new Split(shape) : new Relay(shape);
        builder.setBolt("middle", middle, 1).shuffleGrouping("spout");
        if (shape.words()) {
            builder.setBolt("sink", shape.is("pystorm") ? new Script(shape.pystorm("Count")) : new CountSink(shape), 2).fieldsGrouping("middle", new Fields("text"));
        } else {
            builder.setBolt("sink", shape.is("latency") ? new ClockSink(shape) : new Sink(shape), 1).shuffleGrouping("middle");
        }
        Map conf = Utils.findAndReadConfigFile("topology.yaml");
        Board.open(shape.dir).putLong(Board.SUBMITTED, System.currentTimeMillis() * 1_000_000);
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
        System.exit(0);
    }

    static final class Shape implements Serializable {
        final String kind, dir;
        final boolean acked;

        Shape(String kind, boolean acked, String dir) {
            this.kind = kind;
            this.acked = acked;
            this.dir = dir;
        }

        boolean is(String other) { return kind.equals(other); }

        boolean words() { return is("wordcount") || is("shell") || is("pystorm"); }

        String[] pystorm(String component) { return new String[] {dir + "/python", dir + "/wordcount.py", component, dir}; }

        /** Signs in every task of the worker, since ackers cannot do it themselves. */
        ByteBuffer join(TopologyContext context) {
            for (int task : context.getThisWorkerTasks()) {
                if (task > 0) {
                    Board.signIn(dir, context.getComponentId(task), task);
                }
            }
            return Board.open(dir);
        }
    }

    static class Spout extends BaseRichSpout {
        final Shape shape;
        transient SpoutOutputCollector out;
        transient ByteBuffer board;
        transient String[] texts;
        long emitted, acked, failed;

        Spout(Shape shape) { this.shape = shape; }

        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            out = collector;
            board = shape.join(context);
            texts = Board.texts(shape.words());
        }

        public void nextTuple() { emit(texts[(int) emitted & (texts.length - 1)]); }

        final void emit(Object value) {
            if (board.getLong(Board.STOP) != 0) {
                return;
            }
            if (shape.acked) {
                out.emit(new Values(value), emitted);
            } else {
                out.emit(new Values(value));
            }
            board.putLong(Board.EMITTED, ++emitted);
        }

        public void ack(Object id) { board.putLong(Board.ACKED, ++acked); }

        public void fail(Object id) { board.putLong(Board.FAILED, ++failed); }

        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("text")); }
    }

    static final class IdleSpout extends Spout {
        IdleSpout(Shape shape) { super(shape); }

        public void nextTuple() {}
    }

    /** On Linux, nanoTime is one clock for all processes. */
    static final class ClockSpout extends Spout {
        long due;

        ClockSpout(Shape shape) { super(shape); }

        public void nextTuple() {
            due = Math.max(due + 1_000_000_000 / 900, System.nanoTime());
            LockSupport.parkNanos(due - System.nanoTime());
            emit(System.nanoTime());
        }
    }

    abstract static class Bolt extends BaseRichBolt {
        final Shape shape;
        transient OutputCollector out;
        transient ByteBuffer board;
        int cell;

        Bolt(Shape shape) { this.shape = shape; }

        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            out = collector;
            board = shape.join(context);
            cell = Board.ARRIVED + context.getThisTaskIndex() * Board.CELL;
        }

        final void emit(Tuple anchor, Object value) {
            if (shape.acked) {
                out.emit(anchor, new Values(value));
            } else {
                out.emit(new Values(value));
            }
        }

        final void done(Tuple in) {
            if (shape.acked) {
                out.ack(in);
            }
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("text")); }
    }

    static final class Relay extends Bolt {
        Relay(Shape shape) { super(shape); }

        public void execute(Tuple in) {
            emit(in, in.getValue(0));
            done(in);
        }
    }

    static final class Split extends Bolt {
        Split(Shape shape) { super(shape); }

        public void execute(Tuple in) {
            for (String word : in.getString(0).split(" ")) {
                emit(in, word);
            }
            done(in);
        }
    }

    static final class PystormSpout extends ShellSpout implements IRichSpout {
        PystormSpout(Shape shape) { super(shape.pystorm("Spout")); }

        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("text")); }

        public Map<String, Object> getComponentConfiguration() { return null; }
    }

    static final class Script extends ShellBolt implements IRichBolt {
        Script(String... command) { super(command); }

        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("text")); }

        public Map<String, Object> getComponentConfiguration() { return null; }
    }

    static class Sink extends Bolt {
        long arrived;

        Sink(Shape shape) { super(shape); }

        public void execute(Tuple in) {
            board.putLong(cell, ++arrived);
            done(in);
        }
    }

    static final class CountSink extends Sink {
        final HashMap<String, long[]> counts = new HashMap<>();

        CountSink(Shape shape) { super(shape); }

        public void execute(Tuple in) {
            counts.computeIfAbsent(in.getString(0), word -> new long[1])[0]++;
            super.execute(in);
        }
    }

    static final class ClockSink extends Sink {
        ClockSink(Shape shape) { super(shape); }

        public void execute(Tuple in) {
            board.putLong(Board.LATENCIES + (int) (arrived % Board.RING) * Long.BYTES, System.nanoTime() - in.getLong(0));
            super.execute(in);
        }
    }
}
