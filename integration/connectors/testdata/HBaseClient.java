import java.nio.charset.StandardCharsets;
import java.util.Optional;
import org.apache.hadoop.hbase.DoNotRetryIOException;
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
import org.apache.hadoop.hbase.coprocessor.ObserverContext;
import org.apache.hadoop.hbase.coprocessor.RegionCoprocessor;
import org.apache.hadoop.hbase.coprocessor.RegionCoprocessorEnvironment;
import org.apache.hadoop.hbase.coprocessor.RegionObserver;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.WALEdit;

/** HBase's own client, as a Helper. Tables have the family f. */
public class HBaseClient {
    static final byte[] F = bytes("f");

    static byte[] bytes(String text) { return text.getBytes(StandardCharsets.UTF_8); }

    /** Refuses the row "refused", with an exception that no client can know. */
    public static class Picky implements RegionCoprocessor, RegionObserver {
        @Override
        public Optional<RegionObserver> getRegionObserver() { return Optional.of(this); }

        @Override
        public void prePut(ObserverContext<RegionCoprocessorEnvironment> context, Put put, WALEdit edit) throws DoNotRetryIOException {
            if (Bytes.equals(put.getRow(), bytes("refused"))) {
                throw new DoNotRetryIOException("not to my taste");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Connection connection = ConnectionFactory.createConnection();
        Helper.serve((words, out) -> {
            Table table = connection.getTable(TableName.valueOf(words[1]));
            switch (words[0]) {
                case "create" -> connection.getAdmin().createTable(
                    TableDescriptorBuilder.newBuilder(table.getName()).setColumnFamily(ColumnFamilyDescriptorBuilder.of(F)).build(),
                    new byte[][] {bytes("row 3"), bytes("row 6")});
                case "create picky" -> connection.getAdmin().createTable(TableDescriptorBuilder.newBuilder(table.getName())
                    .setColumnFamily(ColumnFamilyDescriptorBuilder.of(F)).setCoprocessor(Picky.class.getName()).build());
                case "exact" -> {
                    Result r = table.get(new Get(bytes(words[2])));
                    byte[] decimal = r.getValue(F, bytes("price"));
                    out.add(Bytes.toBigDecimal(decimal) + " " + Bytes.equals(decimal, Bytes.toBytes(Bytes.toBigDecimal(decimal)))
                        + " " + java.time.Instant.ofEpochMilli(Bytes.toLong(r.getValue(F, bytes("at")))));
                }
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
