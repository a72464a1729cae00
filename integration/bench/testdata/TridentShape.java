import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.StormSubmitter;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.BaseFunction;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.builtin.Count;
import org.apache.storm.trident.spout.IBatchSpout;
import org.apache.storm.trident.state.BaseStateUpdater;
import org.apache.storm.trident.state.State;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/**
 * Submits the word count in Trident, with the arguments of StormShapes. Each batch is
 * counted before it is partitioned, as Trident does at its best, and the state stays in memory.
 */
public class TridentShape {
    static final int BATCH = 5000;

    public static void main(String[] args) throws Exception {
        String dir = args[3];
        TridentTopology topology = new TridentTopology();
        topology.newStream("spout", new Sentences(dir))
            .each(new Fields("sentence"), new Split(), new Fields("word")).parallelismHint(1)
            .groupBy(new Fields("word")).aggregate(new Count(), new Fields("count"))
            .partitionPersist((conf, metrics, index, count) -> new Counts(dir, index), new Fields("word", "count"), new Add())
            .parallelismHint(2);
        Map<String, Object> conf = Utils.findAndReadConfigFile("topology.yaml");
        Board.open(dir).putLong(Board.SUBMITTED, System.currentTimeMillis() * 1_000_000);
        StormSubmitter.submitTopology(args[0], conf, topology.build());
        System.exit(0);
    }

    static final class Sentences implements IBatchSpout {
        final String dir;
        transient ByteBuffer board;
        transient String[] texts;
        long last, acked;

        Sentences(String dir) { this.dir = dir; }

        public void open(Map<String, Object> conf, TopologyContext context) {
            Board.signIn(dir, "all", 0);
            board = Board.open(dir);
            texts = Board.texts(true);
        }

        public void emitBatch(long batch, TridentCollector out) {
            if (batch > last && board.getLong(Board.STOP) != 0) {
                return;
            }
            for (long i = batch * BATCH; i < (batch + 1) * BATCH; i++) {
                out.emit(new Values(texts[(int) i & (texts.length - 1)]));
            }
            last = Math.max(last, batch);
            board.putLong(Board.EMITTED, last * BATCH);
        }

        public void ack(long batch) { board.putLong(Board.ACKED, ++acked); }

        public void close() {}

        public Map<String, Object> getComponentConfiguration() { return null; }

        public Fields getOutputFields() { return new Fields("sentence"); }
    }

    static final class Split extends BaseFunction {
        public void execute(TridentTuple in, TridentCollector out) {
            for (String word : in.getString(0).split(" ")) {
                out.emit(new Values(word));
            }
        }
    }

    /** Each word has its count, and the last transaction in it. */
    static final class Counts implements State {
        final HashMap<String, long[]> words = new HashMap<>();
        final ByteBuffer board;
        final int cell;
        long transaction, arrived;

        Counts(String dir, int index) {
            board = Board.open(dir);
            cell = Board.ARRIVED + index * Board.CELL;
        }

        public void beginCommit(Long id) { transaction = id; }

        public void commit(Long id) { board.putLong(cell, arrived); }
    }

    static final class Add extends BaseStateUpdater<Counts> {
        public void updateState(Counts counts, List<TridentTuple> tuples, TridentCollector out) {
            for (TridentTuple tuple : tuples) {
                long[] word = counts.words.computeIfAbsent(tuple.getString(0), key -> new long[2]);
                if (word[1] != counts.transaction) {
                    word[0] += tuple.getLong(1);
                    word[1] = counts.transaction;
                    counts.arrived += tuple.getLong(1);
                }
            }
        }
    }
}
