import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.types.RowKind;

/** The connector "results". It reads SQL's internal rows, and asks for no retractions. */
public final class TableSink implements DynamicTableSinkFactory {
    public String factoryIdentifier() { return "results"; }

    public Set<ConfigOption<?>> requiredOptions() { return Set.of(); }

    public Set<ConfigOption<?>> optionalOptions() { return Set.of(); }

    public DynamicTableSink createDynamicTableSink(Context context) {
        LogicalTypeRoot[] types = context.getPhysicalRowDataType().getChildren().stream().map(t -> t.getLogicalType().getTypeRoot()).toArray(LogicalTypeRoot[]::new);
        return new Provider(new Results<>(new Digester(types), types.length, Integer.parseInt(context.getCatalogTable().getOptions().get("key-fields"))));
    }

    record Provider(Results<RowData> sink) implements DynamicTableSink {
        public ChangelogMode getChangelogMode(ChangelogMode requested) {
            return sink.keyFields() == 0 ? ChangelogMode.insertOnly() : ChangelogMode.upsert(false);
        }

        public SinkRuntimeProvider getSinkRuntimeProvider(Context context) { return SinkV2Provider.of(sink); }

        public DynamicTableSink copy() { return this; }

        public String asSummaryString() { return "results"; }
    }

    record Digester(LogicalTypeRoot[] types) implements Results.Digester<RowData> {
        public long digest(RowData row, int fields) {
            long digest = 0;
            for (int i = 0; i < fields; i++) {
                if (types[i] == LogicalTypeRoot.VARCHAR) {
                    BinaryStringData text = (BinaryStringData) row.getString(i);
                    int size = text.getSizeInBytes();
                    digest = Results.text(digest, size, text.byteAt(0), text.byteAt(size - 1));
                } else {
                    digest = Results.number(digest, types[i] == LogicalTypeRoot.BIGINT ? row.getLong(i) : row.getTimestamp(i, 3).getMillisecond());
                }
            }
            return digest;
        }

        public boolean isDeleted(RowData row) { return row.getRowKind() == RowKind.DELETE; }
    }
}
