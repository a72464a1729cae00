package gale.host;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class CreditTest {
    private final AtomicInteger wakes = new AtomicInteger();
    private final Credit credit = new Credit(2, Credit.MAX_LOCAL_LIMIT, wakes::incrementAndGet);
    private long now;

    private void fillAndDrain(int rounds, long nanosPerTuple) {
        for (int i = 0; i < rounds; i++) {
            int tuples = credit.limit();
            credit.spend(tuples, 0, now);
            now += tuples * nanosPerTuple;
            credit.release(tuples, 0, now);
        }
    }

    @Test
    void theLimitFollowsTheReceiversSpeed() {
        fillAndDrain(200, 100);
        assertEquals(Credit.MAX_LOCAL_LIMIT, credit.limit());
        fillAndDrain(1, TimeUnit.MILLISECONDS.toNanos(10));
        assertEquals(25, credit.limit());
        fillAndDrain(1, TimeUnit.SECONDS.toNanos(5));
        assertEquals(2, credit.limit());
    }

    @Test
    void aWaitingSenderIsWokenOnce() {
        credit.spend(2, 0, 0);
        assertFalse(credit.hasRoom());
        assertTrue(credit.watchExhausted());
        credit.release(1, 0, 1);
        credit.release(1, 0, 2);
        assertEquals(1, wakes.get());
    }

    @Test
    void oneLargeTupleTakesAllRoom() {
        credit.spend(1, RemoteChannel.MAX_TUPLE_BYTES, 0);
        assertFalse(credit.hasRoom());
        assertTrue(credit.isOverdrawn());
    }
}
