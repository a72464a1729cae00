import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** RocketMQ's own clients, as a Helper. The argument is the password. */
@SuppressWarnings("deprecation")
public class RocketClient {
    public static void main(String[] args) throws Exception {
        RPCHook login = new AclClientRPCHook(new SessionCredentials("gale", args[0]));
        DefaultMQAdminExt admin = new DefaultMQAdminExt(login, 20_000);
        DefaultMQProducer producer = new DefaultMQProducer("tests", login);
        DefaultMQPullConsumer consumer = new DefaultMQPullConsumer("tests", login);
        producer.setSendMsgTimeout(20_000);
        admin.start();
        producer.start();
        consumer.start();
        Helper.serve((words, out) -> {
            switch (words[0]) {
                case "create" -> admin.createAndUpdateTopicConfig("127.0.0.1:" + words[2], new TopicConfig(words[1], 3, 3, 6));
                case "queues" -> out.add(producer.fetchPublishMessageQueues(words[1]).size());
                // TOPIC FIRST END. Every hundredth is long enough to be compressed, by each codec in turn.
                case "put" -> {
                    List<MessageQueue> queues = producer.fetchPublishMessageQueues(words[1]);
                    for (int n = Integer.parseInt(words[2]); n < Integer.parseInt(words[3]); n++) {
                        producer.setCompressType(CompressionType.values()[n / 100 % 3]);
                        // Aa and BB have the same hash.
                        Message m = new Message(words[1], new String[] {"Aa", "BB", "other"}[n % 3], "" + n,
                            ("风暴" + n).repeat(n % 100 == 0 ? 2000 : 1).getBytes(StandardCharsets.UTF_8));
                        if (producer.send(m, queues.get(n / 3 % queues.size())).getSendStatus() != SendStatus.SEND_OK) {
                            throw new IllegalStateException("not sent: " + n);
                        }
                    }
                }
                // For each message: its key, its tag, whether it is in the queue that Java would choose, and its body.
                case "read" -> {
                    List<MessageQueue> queues = producer.fetchPublishMessageQueues(words[1]);
                    for (MessageQueue queue : queues) {
                        for (long at = 0, end = consumer.maxOffset(queue); at < end; ) {
                            PullResult result = consumer.pull(queue, "*", at, 32);
                            for (MessageExt m : result.getMsgFoundList()) {
                                boolean chosen = m.getKeys() != null && new SelectMessageQueueByHash().select(queues, m, m.getKeys()).equals(queue);
                                out.add(m.getKeys() + " " + m.getTags() + " " + chosen + " " + new String(m.getBody(), StandardCharsets.UTF_8));
                            }
                            at = result.getNextBeginOffset();
                        }
                    }
                }
                case "committed" -> out.add(admin.examineConsumeStats(words[2], words[1]).getOffsetTable().values().stream()
                    .mapToLong(o -> o.getConsumerOffset()).sum());
                default -> throw new IllegalArgumentException(words[0]);
            }
        });
    }
}
