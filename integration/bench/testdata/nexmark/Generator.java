import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;
import org.apache.flink.util.function.SerializableFunction;

/** Makes a batch of events for each number of Flink's own sequence, so that the source costs next to nothing. */
abstract class Generator<T> extends ProcessFunction<Long, T> implements CheckpointListener {
    static final int BATCH = 1000;

    final Job job;
    boolean warm;
    long phaseBegan, limit;

    Generator(Job job) { this.job = job; }

    abstract void emit(long from, long to, Context context, Collector<T> out);

    public void processElement(Long batch, Context context, Collector<T> out) throws Exception {
        long from = batch * BATCH, now = System.nanoTime() / 1_000_000;
        if (batch == 0) {
            phaseBegan = now;
        } else if (!warm && (from + BATCH > job.warmUp() || now - phaseBegan >= job.warmUpMillis())) {
            warm = true;
            phaseBegan = now;
            limit = from + job.events() - job.warmUp();
            Meter.start(from);
        } else if (warm && (from >= limit || now - phaseBegan >= job.measuredMillis())) {
            return;
        }
        emit(from, from + BATCH, context, out);
        Meter.events = from + BATCH;
    }

    public void notifyCheckpointComplete(long id) { Meter.checkpointed(); }

    SingleOutputStreamOperator<T> addTo(StreamExecutionEnvironment env, TypeInformation<T> type) {
        return env.fromSequence(0, (job.events() - 1) / BATCH).process(this, type);
    }

    static DataStream<Long> keys(StreamExecutionEnvironment env, Job job) {
        return new Generator<Long>(job) {
            void emit(long from, long to, Context context, Collector<Long> out) {
                for (long n = from; n < to; n++) {
                    out.collect(Events.key(n, job.keys()));
                }
            }
        }.addTo(env, Types.LONG);
    }

    record Streams<T>(DataStream<T> people, DataStream<T> auctions, DataStream<T> bids) {}

    /** Skips the events of the streams that the query does not read. The builder is given a number of fields. */
    static <T> Streams<T> events(StreamExecutionEnvironment env, Job job, SerializableFunction<Integer, Events.Builder<T>> builder,
            TypeInformation<T> personType, TypeInformation<T> auctionType, TypeInformation<T> bidType) {
        OutputTag<T> people = new OutputTag<>("person", personType), auctions = new OutputTag<>("auction", auctionType);
        boolean readsPeople = job.readsPeople(), readsAuctions = job.readsAuctions(), readsBids = job.readsBids();
        SingleOutputStreamOperator<T> bids = new Generator<T>(job) {
            void emit(long from, long to, Context context, Collector<T> out) {
                Events.Builder<T> person = builder.apply(8), auction = builder.apply(10), bid = builder.apply(7);
                for (long n = from; n < to; n++) {
                    long offset = n % Events.PERIOD;
                    if (offset > Events.AUCTIONS_PER_PERIOD) {
                        if (readsBids) {
                            out.collect(Events.bid(n, bid));
                        }
                    } else if (offset > 0 && readsAuctions) {
                        context.output(auctions, Events.auction(n, auction));
                    } else if (offset == 0 && readsPeople) {
                        context.output(people, Events.person(n, person));
                    }
                }
            }
        }.addTo(env, bidType);
        return new Streams<>(bids.getSideOutput(people), bids.getSideOutput(auctions), bids);
    }
}
