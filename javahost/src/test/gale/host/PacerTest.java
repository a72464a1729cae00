package gale.host;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class PacerTest {
    private final Pacer pacer = new Pacer();
    private long now = TimeUnit.SECONDS.toNanos(1);

    private int countFlushes(int operations, long gapNanos) {
        int flushes = 0;
        for (int i = 0; i < operations; i++) {
            now += gapNanos;
            if (--pacer.countdown <= 0 && pacer.isFlushDue(now, 1)) {
                pacer.noteFlush(now);
                flushes++;
            }
        }
        return flushes;
    }

    @Test
    void rareTuplesLeaveAtOnceAndFrequentOnesInBatches() {
        assertEquals(100, countFlushes(100, TimeUnit.MILLISECONDS.toNanos(1)));
        assertTrue(countFlushes(100_000, 100) < 100);
        pacer.noteStalled();
        assertEquals(100, countFlushes(100, TimeUnit.MILLISECONDS.toNanos(1)));
    }
}
