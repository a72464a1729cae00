import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;

/** Reads the topic "words" with Storm's KafkaSpout. It fails each record once, and the record "stuck" it never acks. */
public final class KafkaWords {
    private KafkaWords() {}

    /** Takes the file for the findings, which also names the consumer group, and the broker. */
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("kafka", new KafkaSpout<>(KafkaSpoutConfig.builder(args[1], "words")
            .setProp("group.id", args[0].replaceAll(".*/", "")).setOffsetCommitPeriodMs(200).setPollTimeoutMs(20).build()), 2);
        builder.setBolt("sink", new ScriptedBolt((in, out, context) -> {
            boolean first = context.getTaskData(in.getStringByField("value")) == null;
            context.setTaskData(in.getStringByField("value"), true);
            Findings.note("record", context.getThisTaskId(), first ? "first" : "again", in.getSourceTask(), in.getValues());
            if (first) {
                out.fail(in);
            } else if (!in.getStringByField("value").equals("stuck")) {
                out.ack(in);
            }
        }), 3).fieldsGrouping("kafka", new Fields("value"));
        Config conf = new Config();
        conf.setMessageTimeoutSecs(3600);
        conf.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Dfindings=" + args[0]);
        StormSubmitter.submitTopology("words", conf, builder.createTopology());
    }
}
