package gale.host;

import java.util.Collections;
import java.util.List;

/** Fills the batches that one task sends to another. The sender's outbox guards it. */
abstract class Channel {
    private static final int MIN_CAPACITY = 8;

    final int to;
    /** The result of an emit that goes to this task alone. */
    final List<Integer> asList;
    final Channel[] asArray = {this};
    final Credit credit;
    boolean closesCycle;
    /** Says that the outbox will send the open batch at its next flush. */
    boolean listed;
    /** How many more tuples the open batch takes. It is 0 if none is open. */
    int room;

    private final int maxCapacity;
    /** Rises when batches fill up, and falls when they leave nearly empty. */
    private int usualCapacity = MIN_CAPACITY;

    Channel(int to, Credit credit, int maxCapacity) {
        this.maxCapacity = maxCapacity;
        this.to = to;
        this.credit = credit;
        asList = Collections.singletonList(to);
    }

    /** Opens a batch. It takes at most half of the credit, so that one can be filled while another is consumed. */
    final void open() {
        room = closesCycle ? usualCapacity : Math.min(usualCapacity, (credit.limit() + 1) / 2);
        openBatch(room);
    }

    /** Sends the open batch, if it has any tuple. */
    final void send() {
        int sent = sendBatch();
        if (sent >= usualCapacity) {
            usualCapacity = Math.min(4 * usualCapacity, maxCapacity);
        } else if (sent > 0 && sent < usualCapacity / 8) {
            usualCapacity = Math.max(usualCapacity / 2, MIN_CAPACITY);
        }
        room = 0;
    }

    abstract void openBatch(int capacity);

    /** Adds a tuple to the open batch, and lowers room. If it throws, the batch is unchanged. */
    abstract void add(Stream stream, List<Object> values, TupleTrees trees);

    /** Spends the credit of the open batch and delivers it. It returns the number of tuples. */
    abstract int sendBatch();
}
