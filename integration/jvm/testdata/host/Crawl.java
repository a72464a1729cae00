import com.digitalpebble.stormcrawler.Constants;
import com.digitalpebble.stormcrawler.Metadata;
import com.digitalpebble.stormcrawler.bolt.FetcherBolt;
import com.digitalpebble.stormcrawler.bolt.JSoupParserBolt;
import com.digitalpebble.stormcrawler.bolt.URLPartitionerBolt;
import com.digitalpebble.stormcrawler.indexing.DummyIndexer;
import com.digitalpebble.stormcrawler.persistence.MemoryStatusUpdater;
import com.digitalpebble.stormcrawler.spout.MemorySpout;
import com.digitalpebble.stormcrawler.util.ConfUtils;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.Utils;

/** Crawls a site with StormCrawler's own components, and notes each page and each status. */
public final class Crawl {
    private Crawl() {}

    /** Takes the file for the findings, and the first URL. */
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("urls", new MemorySpout(args[1]));
        builder.setBolt("partitioner", new URLPartitionerBolt()).shuffleGrouping("urls");
        builder.setBolt("fetcher", new FetcherBolt()).fieldsGrouping("partitioner", new Fields("key"));
        builder.setBolt("parser", new JSoupParserBolt(), 2).localOrShuffleGrouping("fetcher");
        builder.setBolt("indexer", new DummyIndexer()).localOrShuffleGrouping("parser");
        builder.setBolt("pages", new ScriptedBolt((in, out, context) -> {
            Findings.noteOnce("page", in.getValueByField("url"), in.getValueByField("text"), ((Metadata) in.getValueByField("metadata")).getFirstValue("depth"));
            out.ack(in);
        })).shuffleGrouping("parser");
        readStatus(builder.setBolt("status", new MemoryStatusUpdater()));
        readStatus(builder.setBolt("statuses", new ScriptedBolt((in, out, context) -> {
            Findings.noteOnce("status", in.getValueByField("status"), in.getValueByField("url"));
            out.ack(in);
        })));
        Config conf = new Config();
        conf.putAll(ConfUtils.extractConfigElement(Utils.findAndReadConfigFile("crawler-default.yaml")));
        conf.put("fetcher.server.delay", 0.0);
        conf.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Dfindings=" + args[0]);
        conf.registerSerialization(Metadata.class);
        StormSubmitter.submitTopology("crawl", conf, builder.createTopology());
    }

    private static void readStatus(BoltDeclarer bolt) {
        for (String source : new String[] {"fetcher", "parser", "indexer"}) {
            bolt.fieldsGrouping(source, Constants.StatusStreamName, new Fields("url"));
        }
    }
}
