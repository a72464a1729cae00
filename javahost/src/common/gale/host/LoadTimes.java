package gale.host;

/** Measures how an executor's thread spends its time. Any thread may read it. */
final class LoadTimes {
    /** BLOCKED is a wait for credit, and LIMITED one at topology.max.spout.pending. */
    enum State { WORKING, IDLE, BLOCKED, LIMITED }

    private final long[] nanos = new long[State.values().length];
    private State state = State.IDLE;
    private long since = System.nanoTime();

    /** Returns the time of the change. */
    synchronized long enter(State next) {
        long now = System.nanoTime();
        nanos[state.ordinal()] += now - since;
        state = next;
        since = now;
        return now;
    }

    synchronized State state() {
        return state;
    }

    synchronized long nanosIn(State wanted) {
        return nanos[wanted.ordinal()] + (state == wanted ? System.nanoTime() - since : 0);
    }
}
