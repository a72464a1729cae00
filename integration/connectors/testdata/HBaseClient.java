import java.nio.charset.StandardCharsets;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** HBase's own client, as a Helper. Tables have the family f. */
public class HBaseClient {
    static final byte[] F = bytes("f");

    static byte[] bytes(String text) { return text.getBytes(StandardCharsets.UTF_8); }

    public static void main(String[] args) throws Exception {
        Connection connection = ConnectionFactory.createConnection();
        Helper.serve((words, out) -> {
            Table table = connection.getTable(TableName.valueOf(words[1]));
            switch (words[0]) {
                case "create" -> connection.getAdmin().createTable(
                    TableDescriptorBuilder.newBuilder(table.getName()).setColumnFamily(ColumnFamilyDescriptorBuilder.of(F)).build(),
                    new byte[][] {bytes("row 3"), bytes("row 6")});
                case "put" -> table.put(new Put(bytes(words[2])).addColumn(F, bytes(words[3]), bytes(words[4])));
                case "scan" -> {
                    for (Result r : table.getScanner(new Scan())) {
                        byte[] n = r.getValue(F, bytes("n"));
                        out.add(Bytes.toString(r.getRow()) + "|" + (n.length == 8 ? Bytes.toLong(n) : Bytes.toString(n)) + "|" + Bytes.toString(r.getValue(F, bytes("text"))));
                    }
                }
                case "kinds" -> {
                    Result r = table.get(new Get(bytes(words[2])));
                    out.add(Bytes.toBoolean(r.getValue(F, bytes("b"))) + " " + Bytes.toInt(r.getValue(F, bytes("i"))) + " "
                        + Bytes.toFloat(r.getValue(F, bytes("f"))) + " " + Bytes.toDouble(r.getValue(F, bytes("d"))) + " " + r.size());
                }
                default -> throw new IllegalArgumentException(words[0]);
            }
        });
    }
}
