import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/**
 * The jobs on the DataStream API, with the plans of ../../nexmark/queries.go. Records are tuples, which have the fastest
 * of Flink's general serializers, and they lose their unused fields before they are serialized.
 */
final class StreamQueries {
    static final Duration DELAY = Duration.ofSeconds(4), SIZE = Duration.ofSeconds(10), STEP = Duration.ofSeconds(2);
    /** A type has an n for each number or time, and an s for each string. */
    static final String PERSON = "nsssssns", AUCTION = "nssnnnnnns", BID = "nnnssns";

    final StreamExecutionEnvironment env;
    final Job job;
    DataStream<Tuple> people, auctions, bids;

    StreamQueries(StreamExecutionEnvironment env, Job job) {
        this.env = env;
        this.job = job;
    }

    void build() {
        DataStream<Tuple> results = job.keys() > 0 ? Generator.keys(env, job).keyBy(key -> key, Types.LONG).map(new Operators.Count(), type("nn")) : query();
        results.sinkTo(new Results<Tuple>(StreamQueries::digest, results.getType().getArity(), job.keyFields()));
    }

    DataStream<Tuple> query() {
        Generator.Streams<Tuple> events = Generator.events(env, job, fields -> new TupleBuilder(Tuple.newInstance(fields)), type(PERSON), type(AUCTION), type(BID));
        people = events.people();
        auctions = events.auctions();
        bids = events.bids();
        return switch (job.name()) {
            case "q0" -> bids.map(b -> Tuple5.of(b.getField(0), b.getField(1), b.getField(2), b.getField(5), b.getField(6)), type("nnnns"));
            case "q1" -> bids.map(b -> Tuple5.of(b.getField(0), b.getField(1), 908 * number(b, 2), b.getField(5), b.getField(6)), type("nnnns"));
            case "q2" -> bids.filter(b -> number(b, 0) % 123 == 0).map(b -> Tuple2.of(b.getField(0), b.getField(2)), type("nn"));
            case "q3" -> localItems();
            case "q4" -> averagePrices();
            case "q5" -> hotItems();
            case "q7" -> timed(bids, 5).map(b -> Tuple5.of(b.getField(0), b.getField(2), b.getField(1), b.getField(5), b.getField(6)), type("nnnns"))
                .windowAll(TumblingEventTimeWindows.of(SIZE)).reduce((a, b) -> number(b, 1) > number(a, 1) ? b : a);
            case "q8" -> newSellers();
            case "q9" -> winningBids();
            case "q11" -> sessions();
            case "q18" -> bids.keyBy(b -> Tuple2.of(b.getField(0), b.getField(1)), type("nn")).reduce((a, b) -> number(b, 5) >= number(a, 5) ? b : a);
            case "q19" -> byFirst(bids).flatMap(new Operators.TopBids(), type("n" + BID));
            case "q20" -> byFirst(bids).connect(byFirst(inFirstCategory()))
                .flatMap(new Operators.Join(BID, AUCTION, (b, a) -> concat(b, a, 1)), type(BID + AUCTION.substring(1)));
            default -> throw new IllegalArgumentException("there is no query " + job.name());
        };
    }

    DataStream<Tuple> inFirstCategory() { return auctions.filter(a -> number(a, 8) == Events.FIRST_CATEGORY); }

    DataStream<Tuple> localItems() {
        DataStream<Tuple> items = inFirstCategory().map(a -> Tuple2.of(a.getField(7), a.getField(0)), type("nn"));
        DataStream<Tuple> locals = people.filter(p -> "OR".equals(p.getField(5)) || "ID".equals(p.getField(5)) || "CA".equals(p.getField(5)))
            .map(p -> Tuple4.of(p.getField(0), p.getField(1), p.getField(4), p.getField(5)), type("nsss"));
        return byFirst(items).connect(byFirst(locals))
            .flatMap(new Operators.Join("nn", "nsss", (a, p) -> Tuple4.of(p.getField(1), p.getField(2), p.getField(3), a.getField(1))), type("sssn"));
    }

    DataStream<Tuple> averagePrices() {
        DataStream<Tuple> items = timed(auctions, 5).map(a -> Tuple4.of(a.getField(0), a.getField(5), a.getField(6), a.getField(8)), type("nnnn"));
        DataStream<Tuple> offers = timed(bids, 5).map(b -> Tuple3.of(b.getField(0), b.getField(2), b.getField(5)), type("nnn"));
        DataStream<Tuple> prices = byFirst(items).connect(byFirst(offers))
            .process(new Operators.Winners("nnnn", 1, "nnn", 1, (a, b) -> Tuple3.of(a.getField(3), b.getField(1), 1L)), type("nnn"));
        return byFirst(prices).reduce((a, b) -> Tuple3.of(a.getField(0), number(a, 1) + number(b, 1), number(a, 2) + 1))
            .map(total -> Tuple2.of(total.getField(0), number(total, 1) / number(total, 2)), type("nn"));
    }

    DataStream<Tuple> winningBids() {
        DataStream<Tuple> offers = timed(bids, 5).map(b -> Tuple5.of(b.getField(0), b.getField(1), b.getField(2), b.getField(5), b.getField(6)), type("nnnns"));
        return byFirst(timed(auctions, 5)).connect(byFirst(offers))
            .process(new Operators.Winners(AUCTION, 5, "nnnns", 2, (a, b) -> concat(a, b, 0)), type(AUCTION + "nnnns"));
    }

    DataStream<Tuple> hotItems() {
        WindowFunction<Long, Tuple, Long, TimeWindow> count = (auction, window, bids, out) -> out.collect(Tuple2.of(auction, bids.iterator().next()));
        AllWindowFunction<Tuple, Tuple, TimeWindow> hottest = (window, counts, out) -> {
            long most = 0;
            for (Tuple c : counts) {
                most = Math.max(most, number(c, 1));
            }
            for (Tuple c : counts) {
                if (number(c, 1) == most) {
                    out.collect(c);
                }
            }
        };
        return keysOfBids(0).window(SlidingEventTimeWindows.of(SIZE, STEP)).aggregate(new Operators.Tally(), count, Types.LONG, type("nn"))
            .windowAll(TumblingEventTimeWindows.of(STEP)).apply(hottest, type("nn"));
    }

    DataStream<Tuple> newSellers() {
        DataStream<Tuple> joined = timed(people, 6).map(p -> Tuple3.of(p.getField(0), p.getField(1), 0L), type("nsn"));
        DataStream<Tuple> selling = timed(auctions, 5).map(a -> Tuple3.of(a.getField(7), "", 1L), type("nsn"));
        WindowFunction<Tuple, Tuple, Long, TimeWindow> both = (id, window, merged, out) -> {
            Tuple p = merged.iterator().next();
            if (number(p, 2) == 1 && !"".equals(p.getField(1))) {
                out.collect(Tuple3.of(id, p.getField(1), window.getStart()));
            }
        };
        return byFirst(joined.union(selling)).window(TumblingEventTimeWindows.of(SIZE))
            .reduce((a, b) -> Tuple3.of(a.getField(0), ("".equals(a.getField(1)) ? b : a).getField(1), number(a, 2) | number(b, 2)), both, type("nsn"));
    }

    DataStream<Tuple> sessions() {
        WindowFunction<Long, Tuple, Long, TimeWindow> session =
            (bidder, window, bids, out) -> out.collect(Tuple4.of(bidder, bids.iterator().next(), window.getStart(), window.getEnd()));
        return keysOfBids(1).window(EventTimeSessionWindows.withGap(SIZE)).aggregate(new Operators.Tally(), session, Types.LONG, type("nnnn"));
    }

    KeyedStream<Long, Long> keysOfBids(int field) { return timed(bids, 5).map(b -> b.<Long>getField(field), Types.LONG).keyBy(key -> key, Types.LONG); }

    static KeyedStream<Tuple, Long> byFirst(DataStream<Tuple> stream) { return stream.keyBy((KeySelector<Tuple, Long>) t -> t.getField(0), Types.LONG); }

    static DataStream<Tuple> timed(DataStream<Tuple> stream, int field) {
        return stream.assignTimestampsAndWatermarks(WatermarkStrategy.<Tuple>forBoundedOutOfOrderness(DELAY).withTimestampAssigner((t, none) -> number(t, field)));
    }

    static long number(Tuple t, int field) { return t.<Long>getField(field); }

    /** Leaves out the first fields of b. */
    static Tuple concat(Tuple a, Tuple b, int skipped) {
        int first = a.getArity();
        Tuple both = Tuple.newInstance(first + b.getArity() - skipped);
        for (int i = 0; i < both.getArity(); i++) {
            both.setField(i < first ? a.getField(i) : b.getField(i - first + skipped), i);
        }
        return both;
    }

    static TypeInformation<Tuple> type(String fields) {
        return Types.TUPLE(fields.chars().mapToObj(c -> c == 's' ? Types.STRING : Types.LONG).toArray(TypeInformation<?>[]::new));
    }

    static long digest(Tuple row, int fields) {
        long digest = 0;
        for (int i = 0; i < fields; i++) {
            Object value = row.getField(i);
            digest = value instanceof String s ? Results.text(digest, s.length(), s.charAt(0), s.charAt(s.length() - 1)) : Results.number(digest, (Long) value);
        }
        return digest;
    }

    record TupleBuilder(Tuple record) implements Events.Builder<Tuple> {
        public void number(int field, long value) { record.setField(value, field); }

        public void text(int field, Events.Text value) { record.setField(value.string(), field); }

        public void time(int field, long millis) { record.setField(millis, field); }
    }
}
