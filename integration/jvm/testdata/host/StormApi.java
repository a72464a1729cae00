import com.codahale.metrics.MetricRegistry;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.ICredentialsListener;
import org.apache.storm.StormSubmitter;
import org.apache.storm.hooks.BaseTaskHook;
import org.apache.storm.hooks.IWorkerHook;
import org.apache.storm.hooks.info.BoltAckInfo;
import org.apache.storm.hooks.info.BoltExecuteInfo;
import org.apache.storm.hooks.info.BoltFailInfo;
import org.apache.storm.hooks.info.EmitInfo;
import org.apache.storm.hooks.info.SpoutAckInfo;
import org.apache.storm.hooks.info.SpoutFailInfo;
import org.apache.storm.metric.api.CountMetric;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.metrics2.reporters.ScheduledStormReporter;
import org.apache.storm.task.IErrorReporter;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerTopologyContext;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/** Adds to the probes of Core those for what only Storm has. */
public final class StormApi {
    private StormApi() {}

    /** Takes the file for the findings. With any further argument, it gets round a fault of Storm 2.8. The blob "words" must exist. */
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        Config conf = Core.add(builder, args[0]);
        if (args.length > 1) {
            // Without this, a data point for a consumer in another worker crashes its sender.
            conf.registerSerialization(Collections.emptyMap().getClass());
        }
        builder.addWorkerHook(newWorkerHook());
        conf.put(Config.TOPOLOGY_AUTO_TASK_HOOKS, Arrays.asList(TaskHook.class.getName()));
        conf.put(Config.TOPOLOGY_BLOBSTORE_MAP, Collections.singletonMap("words", Collections.singletonMap("localname", "words.txt")));
        Config consumer = new Config();
        consumer.put("class", Consumer.class.getName());
        consumer.put("argument", "an argument");
        consumer.put("parallelism.hint", 1);
        conf.put(Config.TOPOLOGY_METRICS_CONSUMER_REGISTER, Arrays.asList(consumer));
        conf.put("topology.metrics.reporters", Arrays.asList(Collections.singletonMap("class", Reporter.class.getName())));
        builder.setSpout("odd", new ScriptedSpout((out, context) -> {
            Findings.noteOutcome("a regular emit to a direct stream", () -> out.emit("direct", new Values("x")));
            Findings.noteOutcome("a direct emit to a regular bolt", () -> out.emitDirect(context.getComponentTasks("slow").get(0), new Values("x")));
            Findings.noteOutcome("an emit to an unknown stream", () -> out.emit("unknown", new Values("x")));
            out.emit(new Values("two words"), "kept alive");
        }, "text"));
        builder.setBolt("slow", new SlowBolt()).shuffleGrouping("odd").directGrouping("odd", "direct");
        builder.setBolt("shell", new Split()).shuffleGrouping("odd");
        builder.setBolt("shell-sink", ScriptedBolt.sink(true)).shuffleGrouping("shell");
        StormSubmitter.submitTopology("conformance", conf, builder.createTopology());
    }

    static final class Split extends ShellBolt implements IRichBolt {
        Split() {
            super("python3", "split.py");
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("word", "length"));
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }

    /** Keeps its tuple for more than two time-outs. It also has the metrics, the blob and the credentials. */
    static final class SlowBolt extends ScriptedBolt implements ICredentialsListener {
        SlowBolt() {
            super((in, out, context) -> {
                for (int i = 0; i <= 2 * Core.TIMEOUT_SECS; i++) {
                    out.resetTimeout(in);
                    Utils.sleep(1000);
                }
                out.ack(in);
            });
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            super.prepare(conf, context, out);
            context.registerMetric("own-count", new CountMetric(), 1).incrBy(3);
            context.registerCounter("own-counter").inc(5);
            try {
                Findings.note("the blob has", Files.readAllLines(Paths.get("words.txt")));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public void setCredentials(Map<String, String> credentials) {
            if (credentials != null && credentials.containsKey("token")) {
                Findings.noteOnce("the credentials have", credentials.get("token"));
            }
        }
    }

    /** A proxy fits every release, whichever context its hooks take. */
    private static IWorkerHook newWorkerHook() {
        return (IWorkerHook) Proxy.newProxyInstance(StormApi.class.getClassLoader(), new Class<?>[] {IWorkerHook.class},
            (InvocationHandler & Serializable) (proxy, method, args) -> {
                if (method.getName().equals("start")) {
                    Findings.note("a worker starts with", args[1].getClass().getSimpleName(), ((WorkerTopologyContext) args[1]).getComponentTasks("slow"));
                }
                return null;
            });
    }

    /** Watches the components of Core's trees. */
    public static final class TaskHook extends BaseTaskHook {
        private boolean watched;

        @Override
        public void prepare(Map conf, TopologyContext context) {
            watched = Arrays.asList("trees", "relay", "judge").contains(context.getThisComponentId());
        }

        private void note(String call, int task, String stream, Object what) {
            if (watched && !stream.startsWith("__")) {
                Findings.note("hook", call, task, stream, what);
            }
        }

        @Override
        public void emit(EmitInfo info) {
            note("emit", info.taskId, info.stream, info.values + " " + info.outTasks);
        }

        @Override
        public void spoutAck(SpoutAckInfo info) {
            note("spoutAck", info.spoutTaskId, "", info.messageId);
        }

        @Override
        public void spoutFail(SpoutFailInfo info) {
            note("spoutFail", info.spoutTaskId, "", info.messageId);
        }

        @Override
        public void boltExecute(BoltExecuteInfo info) {
            note("boltExecute", info.executingTaskId, info.tuple.getSourceStreamId(), info.tuple.getValues());
        }

        @Override
        public void boltAck(BoltAckInfo info) {
            note("boltAck", info.ackingTaskId, info.tuple.getSourceStreamId(), info.tuple.getValues());
        }

        @Override
        public void boltFail(BoltFailInfo info) {
            note("boltFail", info.failingTaskId, info.tuple.getSourceStreamId(), info.tuple.getValues());
        }
    }

    /** Consumes the metrics of API v1. */
    public static final class Consumer implements IMetricsConsumer {
        @Override
        public void prepare(Map conf, Object argument, TopologyContext context, IErrorReporter errors) {
            Findings.note("the consumer is", context.getThisComponentId(), context.getThisTaskId(), argument);
        }

        @Override
        public void handleDataPoints(TaskInfo task, Collection<DataPoint> points) {
            points.stream().filter(point -> point.name.equals("own-count")).forEach(point ->
                Findings.noteOnce("the consumer gets", task.srcComponentId, task.srcTaskId, task.updateIntervalSecs, Findings.describe(point.value)));
        }

        @Override
        public void cleanup() {
        }
    }

    /** Reports the metrics of API v2. */
    public static final class Reporter extends ScheduledStormReporter {
        @Override
        public void prepare(MetricRegistry registry, Map topologyConf, Map reporterConf) {
            Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(() -> new TreeMap<>(registry.getCounters()).forEach((name, counter) -> {
                if (name.endsWith("own-counter") && counter.getCount() > 0) {
                    Findings.noteOnce("the reporter gets", name.replaceAll("conformance-\\d+-\\d+|\\d+-own", "_"), counter.getCount());
                }
            }), 0, 1, TimeUnit.SECONDS);
        }

        @Override
        public void start() {
        }

        @Override
        public void stop() {
        }
    }
}
