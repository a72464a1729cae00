import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** A name node and a data node that serve HTTP and HTTPS, with their data in the argument. As a Helper it has Hadoop's own client. */
public class MiniHDFS {
    public static void main(String[] args) throws Exception {
        Configuration conf = new HdfsConfiguration();
        conf.set("dfs.http.policy", "HTTP_AND_HTTPS");
        conf.set("dfs.namenode.https-address", "127.0.0.1:9871");
        conf.set("dfs.datanode.https.address", "127.0.0.1:9865");
        conf.set("dfs.heartbeat.interval", "1");
        File dir = new File(args[0]);
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, dir).format(!dir.exists()).nameNodePort(8020).nameNodeHttpPort(9870).build();
        FileSystem fs = cluster.getFileSystem();
        fs.setPermission(new Path("/"), new FsPermission((short) 0777));
        Helper.serve((words, out) -> {
            Path path = new Path(words[1]);
            switch (words[0]) {
                case "get" -> fs.copyToLocalFile(false, path, new Path(words[2]), true);
                case "owner" -> out.add(fs.getFileStatus(path).getOwner());
                case "tokens" -> out.add("" + cluster.getNamesystem().getCurrentTokensCount());
                default -> throw new IllegalArgumentException(words[0]);
            }
        });
    }
}
