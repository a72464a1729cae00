package gale.host;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A message to or from the Go worker, or a part of one. Its keys are the field names of the structs in the Go package host. */
final class Message {
    private final Map<String, Object> fields;

    Message() {
        fields = new LinkedHashMap<>();
    }

    @SuppressWarnings("unchecked")
    Message(Object decoded) {
        fields = decoded == null ? Collections.emptyMap() : (Map<String, Object>) decoded;
    }

    Map<String, Object> fields() {
        return fields;
    }

    Message put(String key, Object value) {
        fields.put(key, value instanceof Message ? ((Message) value).fields : value);
        return this;
    }

    /** Appends to the list under a key. */
    @SuppressWarnings("unchecked")
    Message add(String key, Message item) {
        ((List<Object>) fields.computeIfAbsent(key, absent -> new ArrayList<>())).add(item.fields);
        return this;
    }

    boolean has(String key) {
        return fields.get(key) != null;
    }

    String text(String key) {
        return (String) fields.get(key);
    }

    boolean flag(String key) {
        return Boolean.TRUE.equals(fields.get(key));
    }

    Number number(String key) {
        return (Number) fields.getOrDefault(key, 0);
    }

    int integer(String key) {
        return number(key).intValue();
    }

    Message part(String key) {
        return new Message(fields.get(key));
    }

    List<Message> parts(String key) {
        List<Message> parts = new ArrayList<>();
        if (has(key)) {
            ((List<?>) fields.get(key)).forEach(item -> parts.add(new Message(item)));
        }
        return parts;
    }
}
