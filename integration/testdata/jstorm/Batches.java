import backtype.storm.coordination.BatchOutputCollector;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.*;
import backtype.storm.transactional.*;
import backtype.storm.tuple.*;
import java.math.BigInteger;
import java.util.Map;

/** A transactional topology. Transaction N has N tuples, and its commit adds its number and their count to the file "committed". */
public class Batches {
    public static StormTopology build() {
        TransactionalTopologyBuilder builder = new TransactionalTopologyBuilder("batches", "source", new Source());
        builder.setCommitterBolt("commit", new Commit()).globalGrouping("source");
        return builder.buildTopology();
    }

    static class Source extends BaseTransactionalSpout<Long> implements ITransactionalSpout.Coordinator<Long>, ITransactionalSpout.Emitter<Long> {
        public Coordinator<Long> getCoordinator(Map conf, TopologyContext context) { return this; }
        public Emitter<Long> getEmitter(Map conf, TopologyContext context) { return this; }
        public Long initializeTransaction(BigInteger txid, Long previous) { return txid.longValue(); }
        public void cleanupBefore(BigInteger txid) {}
        public void close() {}
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("tx")); }

        public boolean isReady() {
            backtype.storm.utils.Utils.sleep(20);
            return true;
        }

        public void emitBatch(TransactionAttempt tx, Long size, BatchOutputCollector collector) {
            for (long i = 0; i < size; i++) {
                collector.emit(new Values(tx));
            }
        }
    }

    static class Commit extends BaseTransactionalBolt {
        transient Map conf;
        transient TransactionAttempt tx;
        int count;

        public void prepare(Map conf, TopologyContext context, BatchOutputCollector collector, TransactionAttempt tx) {
            this.conf = conf;
            this.tx = tx;
        }

        public void execute(Tuple tuple) { count++; }
        public void finishBatch() { Numbers.append(conf, "committed", tx.getTransactionId() + " " + count); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
