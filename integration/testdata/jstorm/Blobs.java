import backtype.storm.generated.SettableBlobMeta;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.blobstore.*;
import java.util.*;

/** Takes a blob through its life, with the client of JStorm 2.2. */
public class Blobs {
    public static void main(String[] args) throws Exception {
        NimbusBlobStore store = new NimbusBlobStore();
        store.prepare(Utils.readStormConfig());
        write(store.createBlob("notes", new SettableBlobMeta()), "first");
        write(store.updateBlob("notes"), "second");
        Driver.fact("read", new Scanner(store.getBlob("notes")).next(), store.getBlobReplication("notes"));
        store.updateBlobReplication("notes", 3);
        Driver.fact("factor", store.getBlobMeta("notes").get_settable().get_replication_factor());
        for (Iterator<String> keys = store.listKeys(); keys.hasNext(); ) {
            Driver.fact("key", keys.next());
        }
        store.deleteBlob("notes");
        try {
            store.getBlobMeta("notes");
        } catch (backtype.storm.generated.KeyNotFoundException e) {
            Driver.fact("gone");
        }
        store.shutdown();
    }

    static void write(AtomicOutputStream out, String text) throws Exception {
        out.write(text.getBytes());
        out.close();
    }
}
