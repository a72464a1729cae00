package gale.host;

import java.util.Iterator;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** The queue of one reading thread, and the place where that thread waits. Credits bound what is added. */
final class Inbox<T> implements Iterable<T> {
    private final Queue<T> queue = new ConcurrentLinkedQueue<>();
    /** The reader while it waits here. At other times it is not unparked, since that would end a wait in user code. */
    private volatile Thread waiter;
    private volatile boolean wakesOnAdd;

    void add(T item) {
        queue.add(item);
        if (wakesOnAdd) {
            wake();
        }
    }

    T poll() {
        return queue.poll();
    }

    boolean isEmpty() {
        return queue.isEmpty();
    }

    /** Makes the reader test its condition again. Change the condition first. */
    void wake() {
        LockSupport.unpark(waiter);
    }

    /**
     * Waits for a wake, or with forItems for an item too, and at most nanos if that is not 0. It may return earlier. The
     * condition is tested after the reader is registered, so that no wake is lost.
     */
    void await(boolean forItems, long nanos, BooleanSupplier ready) {
        waiter = Thread.currentThread();
        wakesOnAdd = forItems;
        if (!(forItems && !queue.isEmpty()) && !ready.getAsBoolean()) {
            // A thread that user code has left interrupted would never park.
            Thread.interrupted();
            if (nanos == 0) {
                LockSupport.park(this);
            } else {
                LockSupport.parkNanos(this, nanos);
            }
        }
        wakesOnAdd = false;
        waiter = null;
    }

    @Override
    public Iterator<T> iterator() {
        return queue.iterator();
    }
}
