package gale.host;

import java.util.HashSet;
import java.util.Set;
import org.apache.storm.tuple.Fields;

/** An output stream of a component. */
final class Stream {
    /** Stands for the stream in frames. */
    final int index;
    final String component;
    final String id;
    final Fields fields;
    final int width;
    /** The subscribers whose edge closes a cycle. Waiting for credit there could deadlock. */
    final Set<String> backEdges = new HashSet<>();

    Stream(int index, String component, String id, Fields fields) {
        this.index = index;
        // Names are interned so that they can mostly be compared by identity, also with the literals in user code.
        this.component = component.intern();
        this.id = id.intern();
        this.fields = fields;
        this.width = fields.size();
    }

    @Override
    public String toString() {
        return "stream \"" + id + "\" of \"" + component + "\"";
    }
}
