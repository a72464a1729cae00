import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/** Is the topology of integration/internal/numbers in Java: two mapped files say which numbers have arrived, and which were acked. */
public final class JavaNumbers {
    private JavaNumbers() {}

    /** Takes the topology's name, the folder of the files, and the milliseconds between two numbers. */
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Numbers());
        builder.setBolt("relay", new Relay(), 2).fieldsGrouping("numbers", new Fields("n"));
        builder.setBolt("sink", new Sink(), 2).fieldsGrouping("relay", new Fields("big"));
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.setMaxSpoutPending(2000);
        conf.put("dir", args[1]);
        conf.put("pause", args[2]);
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
    }

    static ByteBuffer marks(Map<String, Object> conf, String name) {
        try (RandomAccessFile file = new RandomAccessFile(conf.get("dir") + "/" + name, "rw")) {
            return file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, file.length());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Emits each number that is not yet acked. */
    static final class Numbers extends BaseRichSpout {
        private transient ByteBuffer acked;
        private transient SpoutOutputCollector collector;
        private long pause;
        private int next;

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
            acked = marks(conf, "acked");
            pause = Long.parseLong((String) conf.get("pause"));
            collector = out;
        }

        @Override
        public void nextTuple() {
            Utils.sleep(pause);
            while (acked.get(next) != 0) {
                next++;
            }
            collector.emit(new Values(next), next++);
        }

        @Override
        public void ack(Object n) {
            acked.put((Integer) n, (byte) 1);
        }

        @Override
        public void fail(Object n) {
            collector.emit(new Values(n), n);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("n"));
        }
    }

    /** Makes a value that goes through Kryo. */
    static final class Relay extends BaseBasicBolt {
        @Override
        public void execute(Tuple in, BasicOutputCollector out) {
            out.emit(new Values(BigInteger.valueOf(in.getInteger(0)).multiply(BigInteger.TEN)));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("big"));
        }
    }

    static final class Sink extends BaseBasicBolt {
        private transient ByteBuffer arrived;

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context) {
            arrived = marks(conf, "arrived");
        }

        @Override
        public void execute(Tuple in, BasicOutputCollector out) {
            arrived.put(((BigInteger) in.getValue(0)).divide(BigInteger.TEN).intValue(), (byte) 1);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
        }
    }
}
