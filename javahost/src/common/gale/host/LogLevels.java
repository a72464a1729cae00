package gale.host;

import java.util.HashMap;
import java.util.Map;

/** Applies the log levels that an operator has set, and puts the earlier ones back when those end. */
final class LogLevels {
    /** The level that each changed logger had before. */
    private final Map<String, String> original = new HashMap<>();
    private Message wanted = new Message();
    private Map<String, String> applied = new HashMap<>();

    synchronized void set(Message levels) {
        wanted = levels;
        apply();
    }

    /** Is also called at intervals, since a level may end at a time. */
    synchronized void apply() {
        Map<String, String> now = new HashMap<>();
        for (String logger : wanted.fields().keySet()) {
            long until = wanted.part(logger).number("ResetLogLevelTimeoutEpoch").longValue();
            if (until == 0 || System.currentTimeMillis() < until) {
                now.put(logger, wanted.part(logger).text("TargetLogLevel"));
            }
        }
        if (now.equals(applied)) {
            return;
        }
        original.forEach(Adapter::setLogLevel);
        original.clear();
        now.keySet().forEach(logger -> original.put(logger, Adapter.logLevel(logger)));
        now.forEach(Adapter::setLogLevel);
        applied = now;
    }
}
