import java.nio.charset.StandardCharsets;
import org.apache.flink.table.data.StringData;

/** The same events as ../../nexmark/events.go makes, which explains them. */
final class Events {
    static final int PERIOD = 50, AUCTIONS_PER_PERIOD = 3, EVENTS_PER_MILLI = 10, FIRST_ID = 1000, FIRST_CATEGORY = 10;
    static final int HOT_EVERY = 100, OPEN_AUCTIONS = 100, ACTIVE_PEOPLE = 1000, LEAD = 10, SEED = 2027, POOL_SIZE = 1024;
    static final int LONGEST_AUCTION = 2 * OPEN_AUCTIONS * PERIOD / AUCTIONS_PER_PERIOD / EVENTS_PER_MILLI;
    static final long FIRST_MILLI = 1_577_836_800_000L, GOLDEN = 0x9e3779b97f4a7c15L;

    /** A text in the forms of both APIs, so that neither has to convert it. */
    record Text(String string, StringData data) {
        Text(String string) { this(string, StringData.fromBytes(string.getBytes(StandardCharsets.UTF_8))); }
    }

    /** A record that is filled again for each event. */
    interface Builder<T> {
        void number(int field, long value);

        void text(int field, Text value);

        void time(int field, long millis);

        T record();
    }

    static final Text[] NAMES = texts(1, 8, 14), EMAILS = texts(2, 11, 15), CARDS = texts(3, 19, 19), CITIES = texts(4, 4, 13);
    static final Text[] PERSON_EXTRAS = texts(5, 111, 166), ITEMS = texts(6, 3, 19), DESCRIPTIONS = texts(7, 3, 99), AUCTION_EXTRAS = texts(8, 312, 468);
    static final Text[] CHANNELS = texts(9, 5, 12), URLS = texts(10, 52, 72), BID_EXTRAS = texts(11, 54, 82);
    static final Text[] STATES = {new Text("AZ"), new Text("CA"), new Text("ID"), new Text("OR"), new Text("WA"), new Text("WY")};

    static <T> T person(long n, Builder<T> to) {
        long r = random(n, 0);
        to.number(0, FIRST_ID + n / PERIOD);
        to.text(1, pick(NAMES, r));
        to.text(2, pick(EMAILS, r >>> 10));
        to.text(3, pick(CARDS, r >>> 20));
        to.text(4, pick(CITIES, r >>> 30));
        to.text(5, STATES[(int) below(random(n, 1), STATES.length)]);
        to.time(6, timeOf(n));
        to.text(7, pick(PERSON_EXTRAS, r >>> 40));
        return to.record();
    }

    static <T> T auction(long n, Builder<T> to) {
        long r = random(n, 0), s = random(n, 1), initialBid = price(random(n, 2));
        to.number(0, FIRST_ID + lastAuction(n));
        to.text(1, pick(ITEMS, r));
        to.text(2, pick(DESCRIPTIONS, r >>> 10));
        to.number(3, initialBid);
        to.number(4, initialBid + price(random(n, 3)));
        to.time(5, timeOf(n));
        to.time(6, timeOf(n) + 1 + below(s >>> 32, LONGEST_AUCTION));
        to.number(7, pickPerson(n, s, 0));
        to.number(8, FIRST_CATEGORY + below(r >>> 32, 5));
        to.text(9, pick(AUCTION_EXTRAS, r >>> 20));
        return to.record();
    }

    static <T> T bid(long n, Builder<T> to) {
        long r = random(n, 0), s = random(n, 1);
        to.number(0, pickAuction(n, s >>> 32));
        to.number(1, pickPerson(n, s, 1));
        to.number(2, price(random(n, 2)));
        to.text(3, pick(CHANNELS, r));
        to.text(4, pick(URLS, r));
        to.time(5, timeOf(n));
        to.text(6, pick(BID_EXTRAS, r >>> 10));
        return to.record();
    }

    static long key(long n, long keys) { return n < keys ? n * 1_000_000_007 % keys : below(random(n, 0), keys); }

    static long timeOf(long n) { return FIRST_MILLI + n / EVENTS_PER_MILLI; }

    static long lastAuction(long n) { return n / PERIOD * AUCTIONS_PER_PERIOD + Math.min(n % PERIOD, AUCTIONS_PER_PERIOD) - 1; }

    static long pickAuction(long n, long r) {
        long last = lastAuction(n);
        long first = Math.max(last - OPEN_AUCTIONS, 0);
        return FIRST_ID + choose(r & 1, last / HOT_EVERY * HOT_EVERY, first + below(r, last + 1 + LEAD - first));
    }

    static long pickPerson(long n, long r, long offset) {
        long last = n / PERIOD;
        long first = Math.max(last + 1 - ACTIVE_PEOPLE, 0);
        return FIRST_ID + choose(r & 3, last / HOT_EVERY * HOT_EVERY + offset, first + below(r, last + 1 + LEAD - first));
    }

    static long choose(long bits, long hot, long cold) { return hot ^ (hot ^ cold) & (bits - 1) >> 63; }

    static long price(long r) {
        long least = 100L << below(r >>> 32, 20);
        return least + below(r, least);
    }

    static Text pick(Text[] pool, long r) { return pool[(int) r & (POOL_SIZE - 1)]; }

    static long random(long n, long i) { return mix((SEED + 4 * n + i) * GOLDEN); }

    static long below(long r, long limit) { return (r & 0xffffffffL) * limit >>> 32; }

    static long mix(long x) {
        x = (x ^ x >>> 30) * 0xbf58476d1ce4e5b9L;
        x = (x ^ x >>> 27) * 0x94d049bb133111ebL;
        return x ^ x >>> 31;
    }

    static Text[] texts(long field, long shortest, long longest) {
        Text[] pool = new Text[POOL_SIZE];
        for (int i = 0; i < POOL_SIZE; i++) {
            long r = random(-field * POOL_SIZE - i, 0);
            char[] text = new char[(int) (shortest + below(r, longest - shortest + 1))];
            for (int j = 0; j < text.length; j++) {
                r = mix(r + GOLDEN);
                text[j] = (char) ('a' + below(r, 26));
            }
            pool[i] = new Text(new String(text));
        }
        return pool;
    }
}
