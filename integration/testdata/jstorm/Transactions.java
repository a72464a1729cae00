import backtype.storm.coordination.BatchOutputCollector;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.*;
import backtype.storm.transactional.*;
import backtype.storm.tuple.*;
import backtype.storm.utils.Utils;
import java.math.BigInteger;
import java.util.*;

/** Storm's transactional API, within JStorm. Each batch has ten tuples, and the file "Transactions" gets its id and its count at its commit. */
public class Transactions {
    public static StormTopology build() {
        TransactionalTopologyBuilder builder = new TransactionalTopologyBuilder("transactions", "source", new Source());
        builder.setCommitterBolt("count", new Count()).globalGrouping("source");
        return builder.buildTopology();
    }

    static class Source extends BaseTransactionalSpout<Integer> implements ITransactionalSpout.Coordinator<Integer>, ITransactionalSpout.Emitter<Integer> {
        public Coordinator<Integer> getCoordinator(Map conf, TopologyContext context) { return this; }
        public Emitter<Integer> getEmitter(Map conf, TopologyContext context) { return this; }
        public Integer initializeTransaction(BigInteger id, Integer before) { return 10; }
        public boolean isReady() { return true; }

        public void emitBatch(TransactionAttempt attempt, Integer size, BatchOutputCollector collector) {
            Utils.sleep(100);
            for (int i = 0; i < size; i++) {
                collector.emit(new Values(attempt, i));
            }
        }

        public void cleanupBefore(BigInteger id) {}
        public void close() {}
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("attempt", "n")); }
    }

    static class Count extends BaseTransactionalBolt {
        transient Map conf;
        transient TransactionAttempt attempt;
        int count;

        public void prepare(Map conf, TopologyContext context, BatchOutputCollector collector, TransactionAttempt attempt) {
            this.conf = conf;
            this.attempt = attempt;
        }

        public void execute(Tuple tuple) { count++; }
        public void finishBatch() { Numbers.append(conf, "Transactions", attempt.getTransactionId() + " " + count); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
