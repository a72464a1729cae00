import backtype.storm.generated.StormTopology;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.*;
import backtype.storm.topology.base.*;
import backtype.storm.tuple.*;
import backtype.storm.utils.Utils;
import java.io.*;
import java.util.*;

/** An acked stream of numbers. The file "acked" gets a line for each ack, and "arrived" one for each number, with the library's label. */
public class Numbers {
    public static StormTopology build() {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Source());
        builder.setBolt("sink", new Sink(), 2).fieldsGrouping("numbers", new Fields("n"));
        return builder.createTopology();
    }

    static void append(Map conf, String file, String line) {
        try (OutputStream out = new FileOutputStream(new File((String) conf.get("out"), file), true)) {
            out.write((line + "\n").getBytes());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static class Source extends BaseRichSpout {
        transient SpoutOutputCollector collector;
        transient Map conf;
        long next;

        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.conf = conf;
            this.collector = collector;
        }

        public void nextTuple() {
            Utils.sleep(20);
            fail(next++);
        }

        public void ack(Object n) { append(conf, "acked", n.toString()); }
        public void fail(Object n) { collector.emit(new Values(n), n); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("n")); }
    }

    static class Sink extends BaseBasicBolt {
        transient Map conf;
        transient String label;

        public void prepare(Map conf, TopologyContext context) {
            this.conf = conf;
            label = new Scanner(Numbers.class.getResourceAsStream("/label")).next() + " " + context.getThisWorkerPort();
        }

        public void execute(Tuple tuple, BasicOutputCollector collector) { append(conf, "arrived", tuple.getValue(0) + " " + label); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
