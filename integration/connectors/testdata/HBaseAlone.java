import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;

/** HBase's standalone mode, without the ZooKeeper that it would start for itself. */
public class HBaseAlone {
    public static void main(String[] args) throws Exception {
        Configuration conf = HBaseConfiguration.create();
        conf.setBoolean(LocalHBaseCluster.ASSIGN_RANDOM_PORTS, false);
        LocalHBaseCluster cluster = new LocalHBaseCluster(conf);
        cluster.startup();
        Thread.currentThread().join();
    }
}
