import backtype.storm.generated.StormTopology;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.*;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.*;
import backtype.storm.tuple.*;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.transactional.*;
import com.alibaba.jstorm.transactional.bolt.ITransactionStatefulBoltExecutor;
import com.alibaba.jstorm.transactional.spout.ITransactionSpoutExecutor;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;

/**
 * JStorm's snapshots, from 2.2 on. Each batch has ten tuples, and the file "Snapshots" gets
 * its id and its count once the topology's master has said that every task has committed it.
 */
public class Snapshots {
    public static StormTopology build() {
        TransactionTopologyBuilder builder = new TransactionTopologyBuilder();
        builder.setSpout("source", new Source(), 1);
        builder.setBolt("count", new Count(), 1).shuffleGrouping("source");
        return builder.createTopology();
    }

    static class Source extends BaseRichSpout implements ITransactionSpoutExecutor {
        transient SpoutOutputCollector collector;

        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) { this.collector = collector; }
        public void nextTuple() { Utils.sleep(20); }

        public Object finishBatch() {
            for (int i = 0; i < 10; i++) {
                collector.emit(new Values(i));
            }
            return 0;
        }

        public void initState(Object state) {}
        public Object commit(BatchGroupId id, Object state) { return state; }
        public void rollBack(Object state) {}
        public void ackCommit(BatchGroupId id) {}
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("n")); }
    }

    static class Count extends BaseRichBolt implements ITransactionStatefulBoltExecutor {
        transient Map conf;
        Map<Long, Object> committed = new ConcurrentHashMap<>();
        int count;

        public void prepare(Map conf, TopologyContext context, OutputCollector collector) { this.conf = conf; }
        public void execute(Tuple tuple) { count++; }

        public Object finishBatch() {
            int finished = count;
            count = 0;
            return finished;
        }

        public Object commit(BatchGroupId id, Object state) {
            committed.put(id.batchId, state);
            return state;
        }

        public void ackCommit(BatchGroupId id) { Numbers.append(conf, "Snapshots", id.batchId + " " + committed.remove(id.batchId)); }
        public void initState(Object state) {}
        public void rollBack(Object state) { count = 0; }
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
