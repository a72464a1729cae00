import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat;
import org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe;
import org.apache.hadoop.hive.serde2.ColumnProjectionUtils;
import org.apache.hadoop.hive.serde2.Deserializer;
import org.apache.hadoop.hive.serde2.SerDeUtils;
import org.apache.hadoop.io.ArrayWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;

/** Prints the rows of files as Hive's readers see them. The arguments are pairs of a table's statement and one of its files. */
public class HiveReader {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < args.length; i += 2) {
            try {
                read(Files.readString(Paths.get(args[i])), args[i + 1]);
            } catch (Exception e) {
                System.out.println("row: " + e);
            }
        }
    }

    static void read(String statement, String file) throws Exception {
        List<String> names = new ArrayList<>(), types = new ArrayList<>();
        for (Matcher column = Pattern.compile("(?m)^  `(\\w+)` (\\w+(\\(.*\\))?)").matcher(statement); column.find(); ) {
            names.add(column.group(1));
            types.add(column.group(2).toLowerCase());
        }
        Properties table = new Properties();
        table.setProperty("columns", String.join(",", names));
        table.setProperty("columns.types", String.join(":", types));
        JobConf conf = new JobConf();
        // Without this, Hive 3 and 4 show a Parquet file's timestamps in the zone of the JVM.
        conf.setBoolean("hive.parquet.timestamp.skip.conversion", true);
        table.forEach((name, value) -> conf.set((String) name, (String) value));
        ColumnProjectionUtils.appendReadColumns(conf, IntStream.range(0, names.size()).boxed().toList());

        Matcher named = Pattern.compile("SERDE '(.*)'").matcher(statement);
        boolean isText = named.find();
        Deserializer serde = isText ? (Deserializer) Class.forName(named.group(1)).getConstructor().newInstance() : new ParquetHiveSerDe();
        try {
            serde.getClass().getMethod("initialize", Configuration.class, Properties.class).invoke(serde, conf, table);
        } catch (NoSuchMethodException sinceHive4) {
            serde.getClass().getMethod("initialize", Configuration.class, Properties.class, Properties.class).invoke(serde, conf, table, null);
        }
        if (isText) {
            for (String line : Files.readAllLines(Paths.get(file))) {
                print(serde, new Text(line));
            }
            return;
        }
        FileSplit split = new FileSplit(new Path("file://" + file), 0, Files.size(Paths.get(file)), new String[0]);
        RecordReader<?, ArrayWritable> reader = new MapredParquetInputFormat().getRecordReader(split, conf, Reporter.NULL);
        for (ArrayWritable row = reader.createValue(); reader.next(null, row); ) {
            print(serde, row);
        }
    }

    static void print(Deserializer serde, Writable row) throws Exception {
        System.out.println("row: " + SerDeUtils.getJSONString(serde.deserialize(row), serde.getObjectInspector()));
    }
}
