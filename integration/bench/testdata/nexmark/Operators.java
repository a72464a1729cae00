import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple8;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.functions.co.RichCoFlatMapFunction;
import org.apache.flink.util.Collector;

/** The stateful functions of StreamQueries. */
final class Operators {
    interface Pairing extends BinaryOperator<Tuple>, Serializable {}

    static final class Count extends RichMapFunction<Long, Tuple> {
        transient ValueState<Long> count;

        public void open(OpenContext context) { count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG)); }

        public Tuple map(Long key) throws Exception {
            Long before = count.value(), now = before == null ? 1 : before + 1;
            count.update(now);
            return Tuple2.of(key, now);
        }
    }

    static final class Tally implements AggregateFunction<Long, Long, Long> {
        public Long createAccumulator() { return 0L; }

        public Long add(Long key, Long count) { return count + 1; }

        public Long merge(Long a, Long b) { return a + b; }

        public Long getResult(Long count) { return count; }
    }

    /** An inner join that keeps all rows. */
    static final class Join extends RichCoFlatMapFunction<Tuple, Tuple, Tuple> {
        final String leftType, rightType;
        final Pairing pairing;
        transient ListState<Tuple> lefts, rights;

        Join(String leftType, String rightType, Pairing pairing) {
            this.leftType = leftType;
            this.rightType = rightType;
            this.pairing = pairing;
        }

        public void open(OpenContext context) {
            lefts = getRuntimeContext().getListState(new ListStateDescriptor<>("left", StreamQueries.type(leftType)));
            rights = getRuntimeContext().getListState(new ListStateDescriptor<>("right", StreamQueries.type(rightType)));
        }

        public void flatMap1(Tuple left, Collector<Tuple> out) throws Exception {
            lefts.add(left);
            rights.get().forEach(right -> out.collect(pairing.apply(left, right)));
        }

        public void flatMap2(Tuple right, Collector<Tuple> out) throws Exception {
            rights.add(right);
            lefts.get().forEach(left -> out.collect(pairing.apply(left, right)));
        }
    }

    /** Emits each bid that gets among the best ten, and those that it pushes down, with their ranks. */
    static final class TopBids extends RichFlatMapFunction<Tuple, Tuple> {
        static final int RANKS = 10, PRICE = 2;

        transient ValueState<List<Tuple>> state;

        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("best", Types.LIST(StreamQueries.type(StreamQueries.BID))));
        }

        public void flatMap(Tuple bid, Collector<Tuple> out) throws Exception {
            List<Tuple> best = state.value();
            best = best == null ? new ArrayList<>() : best;
            int at = best.size();
            while (at > 0 && StreamQueries.number(bid, PRICE) > StreamQueries.number(best.get(at - 1), PRICE)) {
                at--;
            }
            if (at == RANKS) {
                return;
            }
            if (best.size() == RANKS) {
                best.remove(RANKS - 1);
            }
            best.add(at, bid);
            state.update(best);
            for (int i = at; i < best.size(); i++) {
                Tuple b = best.get(i);
                out.collect(Tuple8.of(i + 1L, b.getField(0), b.getField(1), b.getField(2), b.getField(3), b.getField(4), b.getField(5), b.getField(6)));
            }
        }
    }

    /** Emits an auction with its best bid when it has expired. The expiry follows the field opened, and a bid's time follows its price. */
    static final class Winners extends KeyedCoProcessFunction<Long, Tuple, Tuple, Tuple> {
        final String auctionType, bidType;
        final int opened, price;
        final Pairing pairing;
        transient ValueState<Tuple> auction, best;
        transient ListState<Tuple> waiting;

        Winners(String auctionType, int opened, String bidType, int price, Pairing pairing) {
            this.auctionType = auctionType;
            this.opened = opened;
            this.bidType = bidType;
            this.price = price;
            this.pairing = pairing;
        }

        public void open(OpenContext context) {
            auction = getRuntimeContext().getState(new ValueStateDescriptor<>("auction", StreamQueries.type(auctionType)));
            best = getRuntimeContext().getState(new ValueStateDescriptor<>("best", StreamQueries.type(bidType)));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", StreamQueries.type(bidType)));
        }

        public void processElement1(Tuple a, Context context, Collector<Tuple> out) throws Exception {
            auction.update(a);
            for (Tuple bid : waiting.get()) {
                consider(a, bid);
            }
            waiting.clear();
            context.timerService().registerEventTimeTimer(StreamQueries.number(a, opened + 1));
        }

        public void processElement2(Tuple bid, Context context, Collector<Tuple> out) throws Exception {
            Tuple a = auction.value();
            if (a != null) {
                consider(a, bid);
            } else {
                waiting.add(bid);
                // Rounding up gives most keys one timer for all of their waiting bids.
                context.timerService().registerEventTimeTimer(context.timestamp() | 1023);
            }
        }

        void consider(Tuple a, Tuple bid) throws Exception {
            long time = StreamQueries.number(bid, price + 1);
            if (time < StreamQueries.number(a, opened) || time > StreamQueries.number(a, opened + 1)) {
                return;
            }
            Tuple b = best.value();
            long more = b == null ? 1 : StreamQueries.number(bid, price) - StreamQueries.number(b, price);
            if (more > 0 || more == 0 && time < StreamQueries.number(b, price + 1)) {
                best.update(bid);
            }
        }

        public void onTimer(long time, OnTimerContext context, Collector<Tuple> out) throws Exception {
            Tuple a = auction.value();
            if (a == null) {
                List<Tuple> later = new ArrayList<>();
                for (Tuple bid : waiting.get()) {
                    if (StreamQueries.number(bid, price + 1) > time) {
                        later.add(bid);
                    }
                }
                waiting.update(later);
            } else if (time >= StreamQueries.number(a, opened + 1)) {
                if (best.value() != null) {
                    out.collect(pairing.apply(a, best.value()));
                }
                auction.clear();
                best.clear();
            }
        }
    }
}
