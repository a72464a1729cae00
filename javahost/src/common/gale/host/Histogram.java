package gale.host;

/** Collects durations from one thread at a time, in the buckets of the Go package flow: four for each power of two. */
final class Histogram {
    private static final int PER_POWER = 4;
    private static final int MANTISSA_BITS = 3;
    /** The last bucket takes every sample from about an hour on. */
    private static final int POWERS = 41;

    private final long[] buckets = new long[PER_POWER * POWERS];
    long count;
    long sumNanos;

    void record(long nanos) {
        int shift = Math.max(Long.SIZE - Long.numberOfLeadingZeros(nanos) - MANTISSA_BITS, 0);
        buckets[Math.min(PER_POWER * shift + (int) (nanos >> shift), buckets.length - 1)]++;
        count++;
        sumNanos += nanos;
    }

    Message snapshot() {
        Message snapshot = new Message().put("SumNanos", sumNanos);
        long total = 0;
        for (int i = 0; i < buckets.length; i++) {
            long samples = buckets[i];
            if (samples > 0) {
                int shift = Math.max(i / PER_POWER - 1, 0);
                snapshot.add("Buckets", new Message().put("UpperNanos", (long) (i - PER_POWER * shift + 1) << shift).put("Count", samples));
                total += samples;
            }
        }
        return snapshot.put("Count", total);
    }
}
