import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.storm.daemon.StormCommon;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.thrift.TEnum;
import org.apache.storm.thrift.TFieldIdEnum;
import org.apache.storm.thrift.TUnion;
import org.apache.storm.thrift.meta_data.*;
import org.apache.storm.utils.Utils;

/** Prints what Storm's own classes know, in lines that start with "> ". */
public class Wire {
    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i++) {
            if (args[0].equals("describe")) {
                describe(args[i]);
            } else if (args[0].equals("system")) {
                system(Path.of(args[i]));
            } else {
                number(Path.of(args[i]));
            }
        }
    }

    static StormTopology code(Path dir) throws Exception {
        return Utils.deserialize(Files.readAllBytes(dir.resolve("code")), StormTopology.class);
    }

    static Map<String, Object> conf(Path dir) throws Exception {
        return Utils.fromCompressedJsonConf(Files.readAllBytes(dir.resolve("conf")));
    }

    static void system(Path dir) throws Exception {
        StormCommon.allComponents(StormCommon.systemTopology(conf(dir), code(dir))).forEach((id, component) -> {
            var common = StormCommon.getComponentCommon(component);
            common.get_streams().forEach((stream, info) ->
                System.out.println("> " + id + " emits " + stream + " " + info.is_direct() + " [" + String.join(" ", info.get_output_fields()) + "]"));
            common.get_inputs().forEach((source, grouping) ->
                System.out.println("> " + id + " takes " + source.get_componentId() + " " + source.get_streamId() + " "
                    + (grouping.is_set_fields() ? grouping.get_fields() : grouping.getSetField().getFieldName())));
        });
    }

    static void number(Path dir) throws Exception {
        StormCommon.stormTaskInfo(code(dir), conf(dir)).forEach((task, id) ->
            System.out.println("> " + task + " " + java.net.URLEncoder.encode(id, java.nio.charset.StandardCharsets.UTF_8)));
    }

    static void describe(String name) throws Exception {
        Class<?> type = Class.forName("org.apache.storm.generated." + name);
        if (type.isInterface()) {
            for (java.lang.reflect.Method method : type.getMethods()) {
                System.out.println("> " + name + " " + method.getName());
            }
            return;
        }
        if (type.isEnum()) {
            for (Object constant : type.getEnumConstants()) {
                System.out.println("> " + name + " " + ((TEnum) constant).getValue() + " " + constant);
            }
            return;
        }
        if (TUnion.class.isAssignableFrom(type)) {
            System.out.println("> " + name + " union");
        }
        Map<?, ?> fields = (Map<?, ?>) type.getField("metaDataMap").get(null);
        for (Map.Entry<?, ?> entry : fields.entrySet()) {
            FieldMetaData field = (FieldMetaData) entry.getValue();
            String presence = new String[] {"", "required", "optional", "default"}[field.requirementType];
            String label = field.fieldName.replace("_", "").toLowerCase();
            String shape = shape(field.valueMetaData);
            if (name.endsWith("_result")) {
                // Of a reply's fields, only the types matter.
                label = "-";
                shape = type.getDeclaredField(field.fieldName).getType().getName().endsWith("Exception")
                    ? type.getDeclaredField(field.fieldName).getType().getSimpleName().toLowerCase() : shape;
            }
            System.out.println(String.join(" ", ">", name, "" + ((TFieldIdEnum) entry.getKey()).getThriftFieldId(), label, presence, shape));
        }
    }

    static String shape(FieldValueMetaData value) {
        if (value instanceof StructMetaData struct) {
            return struct.structClass.getSimpleName().toLowerCase();
        } else if (value instanceof ListMetaData list) {
            return "list<" + shape(list.elemMetaData) + ">";
        } else if (value instanceof SetMetaData set) {
            return "set<" + shape(set.elemMetaData) + ">";
        } else if (value instanceof MapMetaData map) {
            return "map<" + shape(map.keyMetaData) + "," + shape(map.valueMetaData) + ">";
        } else if (value instanceof EnumMetaData) {
            return "int32";
        } else if (value.isTypedef()) {
            return value.getTypedefName().toLowerCase();
        }
        return value.isBinary() ? "binary" : Map.of(2, "bool", 4, "float64", 8, "int32", 10, "int64", 11, "string").get((int) value.type);
    }
}
