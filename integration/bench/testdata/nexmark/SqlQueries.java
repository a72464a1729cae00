import java.util.Map;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.BoxedWrapperRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;

/** The queries in SQL. Those that can drop old bids do so, which makes them faster than Nexmark's own text. */
final class SqlQueries {
    static final String VALID_BIDS = " FROM auction a JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '0." + Events.LONGEST_AUCTION
        + "' SECOND WHERE CAST(b.ts AS TIMESTAMP(3)) <= a.expires";
    static final String BID = "auction, bidder, price, channel, url, ts, extra";

    static final Map<String, String> QUERIES = Map.ofEntries(
        Map.entry("q0", "SELECT auction, bidder, price, ts, extra FROM bid"),
        Map.entry("q1", "SELECT auction, bidder, 908 * price AS euros, ts, extra FROM bid"),
        Map.entry("q2", "SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0"),
        Map.entry("q3", """
            SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
            WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')"""),
        Map.entry("q4", "SELECT category, AVG(best) AS mean FROM (SELECT a.category, MAX(b.price) AS best" + VALID_BIDS + " GROUP BY a.id, a.category) GROUP BY category"),
        Map.entry("q5", """
            WITH counts AS (
              SELECT auction, COUNT(*) AS bids, window_start, window_end
              FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY auction, window_start, window_end)
            SELECT auction, bids FROM counts c
            JOIN (SELECT MAX(bids) AS most, window_start, window_end FROM counts GROUP BY window_start, window_end) m
            ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids >= m.most"""),
        Map.entry("q7", """
            SELECT auction, price, bidder, ts, extra FROM (
              SELECT auction, price, bidder, ts, extra, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
              FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))) WHERE place <= 1"""),
        Map.entry("q8", """
            SELECT id, name, p.window_start FROM (
              SELECT id, name, window_start, window_end FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND))
              GROUP BY id, name, window_start, window_end) p
            JOIN (
              SELECT seller, window_start, window_end FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
              GROUP BY seller, window_start, window_end) a
            ON id = seller AND p.window_start = a.window_start AND p.window_end = a.window_end"""),
        Map.entry("q9", """
            SELECT id, item, description, initialBid, reserve, opened, expires, seller, category, extra, auction, bidder, price, bidTime, bidExtra
            FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY price DESC, bidTime) AS place FROM (
              SELECT id, item, description, initialBid, reserve, CAST(a.ts AS TIMESTAMP(3)) AS opened, expires, seller, category, a.extra,
                auction, bidder, price, CAST(b.ts AS TIMESTAMP(3)) AS bidTime, b.extra AS bidExtra""" + VALID_BIDS + ")) WHERE place <= 1"),
        Map.entry("q11", """
            SELECT bidder, COUNT(*) AS bids, SESSION_START(ts, INTERVAL '10' SECOND) AS began, SESSION_END(ts, INTERVAL '10' SECOND) AS ended
            FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND)"""),
        Map.entry("q18", "SELECT " + BID + " FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY ts DESC) AS place FROM bid) WHERE place <= 1"),
        Map.entry("q19", "SELECT place, " + BID + " FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid) WHERE place <= 10"),
        Map.entry("q20", """
            SELECT b.*, item, description, initialBid, reserve, a.ts AS opened, expires, seller, category, a.extra AS itemExtra
            FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10"""));

    static void run(StreamExecutionEnvironment env, Job job) throws Exception {
        Generator.Streams<RowData> events = Generator.events(env, job, fields -> new RowBuilder(new BoxedWrapperRowData(fields)),
            row("id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, ts TIMESTAMP(3), extra STRING"),
            row("id BIGINT, item STRING, description STRING, initialBid BIGINT, reserve BIGINT, ts TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING"),
            row("auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts TIMESTAMP(3), extra STRING"));
        Schema.Builder schema = Schema.newBuilder();
        if (job.name().matches("q4|q5|q7|q8|q9|q11|q18")) {
            schema.watermark("ts", "ts - INTERVAL '4' SECOND");
        }
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        tables.createTemporaryView("person", events.people(), schema.build());
        tables.createTemporaryView("auction", events.auctions(), schema.build());
        tables.createTemporaryView("bid", events.bids(), schema.build());
        tables.sqlQuery(QUERIES.get(job.name())).executeInsert(TableDescriptor.forConnector("results").option("key-fields", "" + job.keyFields()).build()).await();
    }

    static TypeInformation<RowData> row(String fields) {
        String notNull = fields.replace(",", " NOT NULL,") + " NOT NULL";
        return InternalTypeInfo.of(LogicalTypeParser.parse("ROW<" + notNull + "> NOT NULL", SqlQueries.class.getClassLoader()));
    }

    record RowBuilder(BoxedWrapperRowData record) implements Events.Builder<RowData> {
        public void number(int field, long value) { record.setLong(field, value); }

        public void text(int field, Events.Text value) { record.setNonPrimitiveValue(field, value.data()); }

        public void time(int field, long millis) { record.setNonPrimitiveValue(field, TimestampData.fromEpochMillis(millis)); }
    }
}
