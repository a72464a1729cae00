import java.io.FileWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.IRichSpout;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/** Arguments: a folder for the results, and then NAME:WORKERS for each topology. One whose name starts with "shell" has no Java code. */
public class Numbers {
    static void append(String file, Object line) {
        try (FileWriter writer = new FileWriter(file, true)) {
            writer.write(line + "\n");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Emits 1, 2, 3 and so on, and again what fails. */
    public static class Counter extends BaseRichSpout {
        private final Queue<Object> failed = new ArrayDeque<>();
        private SpoutOutputCollector collector;
        private long last;

        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
        }

        public void nextTuple() {
            Utils.sleep(50);
            Object n = failed.isEmpty() ? (Object) (++last) : failed.remove();
            collector.emit(new Values(n), n);
        }

        public void fail(Object n) {
            failed.add(n);
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("n"));
        }
    }

    static class Sink extends BaseRichBolt {
        private final String file;
        private OutputCollector collector;

        Sink(String file) {
            this.file = file;
        }

        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            collector.reportError(new IllegalStateException("the sink says hello"));
        }

        public void execute(Tuple tuple) {
            append(file, tuple.getValue(0));
            collector.ack(tuple);
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }

    static class Script extends ShellSpout implements IRichSpout {
        Script(String file) {
            super("sh", "parent.sh", file);
        }

        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("n"));
        }

        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i++) {
            String name = args[i].split(":")[0];
            String file = args[0] + "/" + name;
            TopologyBuilder builder = new TopologyBuilder();
            if (name.startsWith("shell")) {
                builder.setSpout("script", new Script(file));
            } else {
                builder.setSpout("counter", new Counter());
                builder.setBolt("sink", new Sink(file), 2).setNumTasks(3).fieldsGrouping("counter", new Fields("n"));
            }
            Config conf = new Config();
            conf.setNumWorkers(Integer.parseInt(args[i].split(":")[1]));
            conf.setMaxSpoutPending(100);
            StormSubmitter.submitTopology(name, conf, builder.createTopology());
        }
    }
}
