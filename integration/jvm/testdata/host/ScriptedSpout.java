import java.io.Serializable;
import java.util.Map;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.Utils;

/** Runs a script in its first call of nextTuple, and notes what becomes of the tuples. Its stream "direct" is direct. */
class ScriptedSpout extends BaseRichSpout {
    interface Script extends Serializable {
        void run(SpoutOutputCollector out, TopologyContext context);
    }

    private final Script script;
    private final String[] fields;
    private transient SpoutOutputCollector collector;
    private transient TopologyContext context;
    private transient volatile Thread emitter;

    ScriptedSpout(Script script, String... fields) {
        this.script = script;
        this.fields = fields;
    }

    @Override
    public void open(Map conf, TopologyContext taskContext, SpoutOutputCollector out) {
        collector = out;
        context = taskContext;
    }

    @Override
    public void nextTuple() {
        if (emitter == null) {
            emitter = Thread.currentThread();
            script.run(collector, context);
        }
        Utils.sleep(20);
    }

    @Override
    public void ack(Object id) {
        Findings.note(context.getThisComponentId(), "ack", id, Thread.currentThread() == emitter ? "on its own thread" : "on another thread");
    }

    @Override
    public void fail(Object id) {
        Findings.note(context.getThisComponentId(), "fail", id);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields(fields));
        declarer.declareStream("unread", new Fields(fields));
        declarer.declareStream("direct", true, new Fields(fields));
    }
}
