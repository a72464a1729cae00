package gale.plugins;

import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A JSON object of a request. A missing list or object reads as an empty one. */
final class Fields {
    private final Map<String, Object> values;

    @SuppressWarnings("unchecked")
    Fields(Object decoded) {
        values = decoded == null ? new HashMap<>() : (Map<String, Object>) decoded;
    }

    boolean has(String key) {
        return values.get(key) != null;
    }

    String text(String key) {
        return (String) values.get(key);
    }

    int integer(String key) {
        return ((Number) values.get(key)).intValue();
    }

    byte[] bytes(String key) {
        return Base64.getDecoder().decode(text(key));
    }

    Fields part(String key) {
        return new Fields(values.get(key));
    }

    List<Fields> parts(String key) {
        List<Fields> parts = new ArrayList<>();
        list(key).forEach(item -> parts.add(new Fields(item)));
        return parts;
    }

    @SuppressWarnings("unchecked")
    <T> List<T> list(String key) {
        return has(key) ? (List<T>) values.get(key) : new ArrayList<>();
    }

    @SuppressWarnings("unchecked")
    <T> Map<String, T> map(String key) {
        return has(key) ? (Map<String, T>) values.get(key) : new HashMap<>();
    }
}
