import backtype.storm.generated.StormTopology;
import backtype.storm.spout.ShellSpout;
import backtype.storm.task.ShellBolt;
import backtype.storm.topology.*;
import backtype.storm.tuple.Fields;
import java.util.Map;

/** A topology of shell components alone. */
public class Words {
    public static StormTopology build() {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("words", new Source());
        builder.setBolt("note", new Note(), 1).fieldsGrouping("words", new Fields("word")).setNumTasks(7);
        builder.setBolt("near", new Note()).localFirstGrouping("words");
        return builder.createTopology();
    }

    static class Source extends ShellSpout implements IRichSpout {
        Source() { super("python3", "words.py", "spout"); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) { declarer.declare(new Fields("word")); }
        public Map<String, Object> getComponentConfiguration() { return null; }
    }

    static class Note extends ShellBolt implements IRichBolt {
        Note() { super("python3", "words.py", "bolt"); }
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
        public Map<String, Object> getComponentConfiguration() { return null; }
    }
}
