package gale.host;

import java.io.ByteArrayInputStream;
import java.io.ObjectInputStream;
import java.lang.reflect.Constructor;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.JavaObject;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.task.ShellBolt;

/** Makes the user's objects from the forms in which a topology stores them. */
final class Components {
    private Components() {}

    static Object instantiate(ComponentObject code, boolean isSpout) {
        if (code.is_set_shell()) {
            return isSpout ? new ShellSpout(code.get_shell()) : new ShellBolt(code.get_shell());
        }
        return code.is_set_java_object() ? construct(code.get_java_object()) : deserialize(code.get_serialized_java());
    }

    static Object deserialize(byte[] serialized) {
        return Calls.unchecked(() -> new ObjectInputStream(new ByteArrayInputStream(serialized)).readObject());
    }

    /** Calls the first public constructor that takes the arguments. */
    static Object construct(JavaObject object) {
        Object[] arguments = object.get_args_list().stream()
            .map(argument -> argument.is_set_binary_arg() ? argument.get_binary_arg() : argument.getFieldValue()).toArray();
        return Calls.unchecked(() -> {
            IllegalArgumentException mismatch = null;
            for (Constructor<?> constructor : Class.forName(object.get_full_class_name()).getConstructors()) {
                try {
                    return constructor.newInstance(arguments);
                } catch (IllegalArgumentException e) {
                    mismatch = e;
                }
            }
            throw new IllegalArgumentException(object.get_full_class_name() + " has no public constructor for " + object.get_args_list(), mismatch);
        });
    }
}
