package gale.host;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class AckTrackerTest {
    private static final int SPOUT = 3;

    private final List<String> ended = new ArrayList<>();
    private final AckTracker tracker = new AckTracker(SPOUT, (id, route, outcome, startedAt) -> ended.add(id + " " + outcome));

    private long start(Object id, long edges) {
        long root = tracker.nextRoot();
        tracker.start(root, edges, id, 0, 0);
        return root;
    }

    private void send(byte kind, long root, long edges) {
        AckBatch acks = new AckBatch(SPOUT, 1);
        acks.add(kind, root, edges);
        tracker.apply(acks);
    }

    private void tick(int times) {
        for (int i = 0; i < times; i++) {
            tracker.tick();
        }
    }

    @Test
    void eachTreeEndsOnceWithItsLastAckInAnyOrder() {
        Random random = new Random(1);
        List<long[]> acks = new ArrayList<>();
        int[] left = new int[1000];
        for (int id = 0; id < left.length; id++) {
            long parent = random.nextLong();
            long child = random.nextLong();
            long root = start(id, parent);
            assertEquals(SPOUT, TupleTrees.spoutTaskOf(root));
            Collections.addAll(acks, new long[] {id, root, parent ^ child}, new long[] {id, root, child});
            left[id] = 2;
        }
        Collections.shuffle(acks, random);
        for (long[] ack : acks) {
            int before = ended.size();
            send(AckBatch.ACK, ack[1], ack[2]);
            assertEquals(--left[(int) ack[0]] == 0 ? Arrays.asList(ack[0] + " ACKED") : Collections.emptyList(), ended.subList(before, ended.size()));
        }
        assertEquals(left.length, new HashSet<>(ended).size());
        assertEquals(0, tracker.pending());
    }

    @Test
    void aLateAckDoesNotTouchTheNextTreeInItsSlot() {
        long old = start("old", 1);
        send(AckBatch.FAIL, old, 0);
        for (int i = 0; i < 100; i++) {
            long root = start(i, 1);
            send(AckBatch.ACK, old, 1);
            assertEquals(1, tracker.pending());
            send(AckBatch.ACK, root, 1);
        }
    }

    @Test
    void aTreeGetsAWholeTimeoutFromItsStartOrItsReset() {
        start("left", 1);
        long renewed = start("renewed", 1);
        tick(AckTracker.TICKS_PER_TIMEOUT);
        assertEquals(Collections.emptyList(), ended);
        send(AckBatch.RESET_TIMEOUT, renewed, 0);
        tick(AckTracker.TICKS_PER_TIMEOUT);
        assertEquals(Arrays.asList("left TIMED_OUT"), ended);
        tick(1);
        assertEquals(Arrays.asList("left TIMED_OUT", "renewed TIMED_OUT"), ended);
    }

    @Test
    void allTreesFailInTheOrderOfTheirEmits() {
        List<String> want = new ArrayList<>();
        for (int id = 0; id < 100; id++) {
            start(id, 1);
            want.add(id + " FAILED");
        }
        send(AckBatch.FAIL_ALL, 0, 0);
        assertEquals(want, ended);
    }
}
