package gale.host;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Remembers the channels on which a task has run out of credit, until it has waited for them. See {@link Credit}. */
final class Backpressure {
    private final Executor executor;
    /** Each element lists channels of which any one may take the next tuple. */
    private final Set<Channel[]> congested = ConcurrentHashMap.newKeySet();
    /** The channel for which an emit must wait before it returns, or null. */
    private volatile Channel overdrawn;

    Backpressure(Executor executor) {
        this.executor = executor;
    }

    /** Is called before a batch is opened. alternatives is null if the tuple can go to no other channel. */
    void check(Channel channel, Channel[] alternatives) {
        if (channel.credit.hasRoom()) {
            return;
        }
        congested.add(alternatives == null ? channel.asArray : alternatives);
        executor.interrupt();
        if (channel.credit.isOverdrawn()) {
            overdrawn = channel;
        }
    }

    /** Follows each emit, outside the outbox's monitor. */
    void afterEmit(Outbox outbox) {
        Channel channel = overdrawn;
        if (channel != null) {
            outbox.flush();
            executor.waitInEmit(channel.credit);
            overdrawn = null;
        }
    }

    /** Reports whether the executor must wait before it calls the task again. If so, it is woken when that changes. */
    boolean watch() {
        congested.removeIf(Backpressure::hasCreditAgain);
        return !congested.isEmpty();
    }

    private static boolean hasCreditAgain(Channel[] channels) {
        for (Channel channel : channels) {
            if (!channel.credit.watchExhausted()) {
                return true;
            }
        }
        return false;
    }
}
