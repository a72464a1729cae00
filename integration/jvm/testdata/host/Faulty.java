import java.io.File;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.metric.api.CountMetric;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;
import org.slf4j.LoggerFactory;

/** Has a bolt that goes wrong when a file with the name of a fault appears beside the findings. No tuple times out. */
public final class Faulty {
    private Faulty() {}

    /** Takes the file for the findings. */
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Numbers());
        builder.setBolt("work", new Work(), 2).fieldsGrouping("numbers", new Fields("key"));
        Config conf = new Config();
        conf.setMessageTimeoutSecs(3600);
        conf.setMaxSpoutPending(20);
        conf.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Xmx128m -Dfindings=" + args[0]);
        StormSubmitter.submitTopology("faulty", conf, builder.createTopology());
    }

    static boolean isAsked(String fault) {
        return new File(new File(System.getProperty("findings")).getParentFile(), fault).delete();
    }

    static final class Numbers extends BaseRichSpout {
        private final Queue<Long> failed = new ArrayDeque<>();
        private transient SpoutOutputCollector collector;
        private long last;

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector out) {
            collector = out;
        }

        @Override
        public void nextTuple() {
            Utils.sleep(2);
            Long n = failed.isEmpty() ? Long.valueOf(++last) : failed.remove();
            collector.emit(new Values(n % 10 == 0 ? "cold" + n : "hot", n), n);
        }

        @Override
        public void fail(Object n) {
            Findings.note("failed", n);
            failed.add((Long) n);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key", "n"));
        }
    }

    static final class Work extends ScriptedBolt {
        Work() {
            super((in, out, context) -> {
                if (isAsked("throw")) {
                    throw new IllegalStateException("asked to throw");
                } else if (isAsked("exit")) {
                    System.exit(7);
                } else if (isAsked("hoard")) {
                    List<long[]> hoard = new ArrayList<>();
                    while (hoard.size() < Integer.MAX_VALUE) {
                        hoard.add(new long[1 << 16]);
                    }
                }
                LoggerFactory.getLogger("own.logger").debug("working on {}", in.getValue(1));
                ((CountMetric) context.getTaskData("count")).incr();
                compute();
                out.ack(in);
            });
        }

        /** Gives a CPU profile something to show. */
        static long compute() {
            long sum = 0;
            for (long end = System.nanoTime() + 500_000; System.nanoTime() < end; ) {
                sum += Long.toString(sum).hashCode();
            }
            return sum;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            super.prepare(conf, context, out);
            context.setTaskData("count", context.registerMetric("own-count", new CountMetric(), 1));
            context.registerGauge("own-gauge", () -> 42);
            Findings.note("prepared", context.getThisTaskId());
        }
    }
}
