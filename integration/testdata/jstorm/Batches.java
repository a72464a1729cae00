import backtype.storm.generated.StormTopology;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.*;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.tuple.*;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.batch.*;
import java.util.*;

/** JStorm's batch API. Each batch has ten tuples, and the file "Batches" gets its id and its count at its commit. */
public class Batches {
    public static StormTopology build() {
        BatchTopologyBuilder builder = new BatchTopologyBuilder("batches");
        builder.setSpout("source", new Source(), 1);
        builder.setBolt("count", new Count(), 1).globalGrouping("source");
        return builder.getTopologyBuilder().createTopology();
    }

    static class Source extends BaseBasicBolt implements IBatchSpout {
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            Utils.sleep(100);
            for (int i = 0; i < 10; i++) {
                collector.emit(new Values(tuple.getValue(0), i));
            }
        }

        public byte[] commit(BatchId id) { return null; }
        public void revert(BatchId id, byte[] result) {}
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("batch", "n")); }
    }

    static class Count extends BaseBasicBolt implements IPrepareCommit, ICommitter, IPostCommit {
        transient Map conf;
        Map<Long, Integer> counts = new HashMap<>();

        public void prepare(Map conf, TopologyContext context) { this.conf = conf; }
        public void execute(Tuple tuple, BasicOutputCollector collector) { counts.merge(((BatchId) tuple.getValue(0)).getId(), 1, Integer::sum); }
        public void prepareCommit(BatchId id, BasicOutputCollector collector) {}

        public byte[] commit(BatchId id) {
            Numbers.append(conf, "Batches", id.getId() + " " + counts.get(id.getId()));
            return null;
        }

        public void revert(BatchId id, byte[] result) {}
        public void postCommit(BatchId id, BasicOutputCollector collector) { counts.remove(id.getId()); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
