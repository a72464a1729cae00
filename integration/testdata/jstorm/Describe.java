import java.lang.reflect.*;
import java.util.Map;

/** Prints the metadata of JStorm's Thrift classes. It goes by reflection, since their library's package differs by release. */
public class Describe {
    public static void main(String[] names) throws Exception {
        for (Method method : Class.forName("backtype.storm.generated.Nimbus$Iface").getMethods()) {
            describe("Nimbus$" + method.getName() + "_args", method.getName() + "(");
            describe("Nimbus$" + method.getName() + "_result", method.getName() + ")");
        }
    }

    static Object get(Object from, String field) throws Exception { return from.getClass().getField(field).get(from); }

    static void describe(String name, String path) throws Exception {
        Driver.fact(path, "-", "-");
        struct(Class.forName("backtype.storm.generated." + name), path);
    }

    /** Prints each field by its path of ids, with its type on the wire and whether it is required. */
    static void struct(Class<?> type, String path) throws Exception {
        for (Map.Entry<?, ?> entry : ((Map<?, ?>) type.getField("metaDataMap").get(null)).entrySet()) {
            Object id = entry.getKey().getClass().getMethod("getThriftFieldId").invoke(entry.getKey());
            value(get(entry.getValue(), "valueMetaData"), path + "." + id, get(entry.getValue(), "requirementType").equals((byte) 1));
        }
    }

    static void value(Object value, String path, boolean required) throws Exception {
        String kind = value.getClass().getSimpleName();
        Driver.fact(path, kind.equals("EnumMetaData") ? 8 : get(value, "type"), required);
        if (kind.equals("StructMetaData")) {
            struct((Class<?>) get(value, "structClass"), path);
        } else if (kind.equals("MapMetaData")) {
            value(get(value, "keyMetaData"), path + ".k", false);
            value(get(value, "valueMetaData"), path + ".v", false);
        } else if (kind.equals("ListMetaData") || kind.equals("SetMetaData")) {
            value(get(value, "elemMetaData"), path + ".v", false);
        }
    }
}
