import java.io.Serializable;
import java.util.Arrays;
import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;

/** Runs a script for each tuple. */
class ScriptedBolt extends BaseRichBolt {
    interface Script extends Serializable {
        void run(Tuple in, OutputCollector out, TopologyContext context);
    }

    private final Script script;
    private final String[] fields;
    private transient OutputCollector collector;
    private transient TopologyContext context;

    ScriptedBolt(Script script, String... fields) {
        this.script = script;
        this.fields = fields;
    }

    /** Notes each tuple, and acks it. withTask is for a grouping that determines the task. */
    static ScriptedBolt sink(boolean withTask) {
        return new ScriptedBolt((in, out, context) -> {
            Object[] values = in.getValues().stream().map(Findings::describe).toArray();
            Findings.note(context.getThisComponentId(), withTask ? context.getThisTaskId() : "", "from", in.getSourceComponent(),
                in.getSourceStreamId(), in.getFields(), Arrays.toString(values));
            out.ack(in);
        });
    }

    @Override
    public void prepare(Map conf, TopologyContext taskContext, OutputCollector out) {
        collector = out;
        context = taskContext;
    }

    @Override
    public void execute(Tuple in) {
        script.run(in, collector, context);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields(fields));
    }
}
