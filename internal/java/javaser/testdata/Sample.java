import java.io.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.*;

/** Writes sample.ser, which has every kind of item: java Sample.java */
public class Sample extends Base {
    boolean z = true;
    byte b = -1;
    char c = '风';
    short s = -2;
    long j = Long.MIN_VALUE;
    float f = 1.5f;
    double d = -2.5;
    String text = "风暴\0😀";
    byte[] bytes = {1, 2};
    int[][] grid = {{7}};
    Object self = this, unit = TimeUnit.DAYS, type = String.class, external = new External();
    Object proxy = Proxy.newProxyInstance(Sample.class.getClassLoader(), new Class<?>[] {Runnable.class}, new Handler());
    Object[] lists = {
        new String[] {"a"}, new ArrayList<>(List.of("a")), new LinkedList<>(List.of("a")), Arrays.asList("a"), List.of("a"),
        Collections.singletonList("a"), Collections.unmodifiableList(new ArrayList<>(List.of("a"))), new HashSet<>(List.of("a")),
    };
    Object[] maps = {
        Map.of("k", "v"), new HashMap<>(Map.of("k", "v")), new LinkedHashMap<>(Map.of("k", "v")), new TreeMap<>(Map.of("k", "v")),
        new Hashtable<>(Map.of("k", "v")), new ConcurrentHashMap<>(Map.of("k", "v")), Collections.singletonMap("k", "v"),
        Collections.unmodifiableMap(new HashMap<>(Map.of("k", "v"))),
    };

    public static void main(String[] args) throws IOException {
        try (ObjectOutputStream out = new ObjectOutputStream(new FileOutputStream("sample.ser"))) {
            out.writeObject(new Sample());
        }
    }

    static class Handler implements InvocationHandler, Serializable {
        public Object invoke(Object proxy, Method method, Object[] args) { return null; }
    }

    public static class External implements Externalizable {
        public void writeExternal(ObjectOutput out) throws IOException { out.write(new byte[300]); }
        public void readExternal(ObjectInput in) {}
    }
}

class Base implements Serializable {
    private static final long serialVersionUID = 42;
    int i = 3;

    private void writeObject(ObjectOutputStream out) throws IOException {
        out.defaultWriteObject();
        out.writeShort(9);
        out.writeObject("more");
    }
}
