package gale.host;

import java.util.List;
import java.util.Map;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.topology.IRichBolt;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.tuple.Fields;

/** Stands for a connector's bolt while Flux builds a topology. The worker runs the connector, and never this class. */
public final class ConnectorBolt extends ShellBolt implements IRichBolt {
    private static final long serialVersionUID = 1;

    private final transient Map<String, List<String>> streams;
    private final transient Map<String, Object> conf;

    /** gale writes the arguments into its copy of the Flux file. */
    public ConnectorBolt(String command, String name, Map<String, List<String>> streams, Map<String, Object> conf) {
        super(command, name);
        this.streams = streams;
        this.conf = conf;
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        streams.forEach((id, fields) -> declarer.declareStream(id, new Fields(fields)));
    }

    @Override
    public Map<String, Object> getComponentConfiguration() {
        return conf;
    }
}
