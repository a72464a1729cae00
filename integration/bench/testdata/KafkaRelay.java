import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.storm.StormSubmitter;
import org.apache.storm.kafka.bolt.KafkaBolt;
import org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/** Submits storm-kafka-client's spout and bolt, for the broker in the argument. topology.yaml also has the settings of Kafka's clients. */
public class KafkaRelay {
    public static void main(String[] args) throws Exception {
        Map<String, Object> conf = Utils.findAndReadConfigFile("topology.yaml");
        Properties consumer = section(conf, "consumer."), producer = section(conf, "producer.");
        consumer.put("group.id", "relay");
        consumer.put("key.deserializer", ByteArrayDeserializer.class.getName());
        consumer.put("value.deserializer", ByteArrayDeserializer.class.getName());
        producer.put("bootstrap.servers", args[0]);
        producer.put("key.serializer", ByteArraySerializer.class.getName());
        producer.put("value.serializer", ByteArraySerializer.class.getName());

        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("spout", new KafkaSpout<>(new KafkaSpoutConfig.Builder<byte[], byte[]>(args[0], "in").setProp(consumer)
            .setOffsetCommitPeriodMs(((Number) conf.get("spout.commit.period.ms")).longValue())
            .setRecordTranslator(r -> new Values(r.key(), r.value()), new Fields("key", "value")).build()));
        builder.setBolt("sink", new KafkaBolt<byte[], byte[]>().withProducerProperties(producer).withTopicSelector("out")
            .withTupleToKafkaMapper(new FieldNameBasedTupleToKafkaMapper<>("key", "value"))).shuffleGrouping("spout");
        StormSubmitter.submitTopology("relay", conf, builder.createTopology());
        System.exit(0);
    }

    static Properties section(Map<String, Object> conf, String prefix) {
        Properties found = new Properties();
        conf.forEach((key, value) -> {
            if (key.startsWith(prefix)) {
                found.put(key.substring(prefix.length()), value.toString());
            }
        });
        return found;
    }
}
