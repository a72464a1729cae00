package gale.host;

/** Counts what a bolt task does with the tuples of one stream. */
final class Input {
    final Stream stream;
    /** The fields of a fields grouping, or null. */
    final int[] keyFields;

    /** Only the executor's thread writes it. */
    long executed;
    // The task's outbox guards these.
    long acked;
    long failed;

    Input(Stream stream, int[] keyFields) {
        this.stream = stream;
        this.keyFields = keyFields;
    }
}
