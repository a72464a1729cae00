import java.nio.ByteBuffer;
import java.util.HashMap;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.util.Collector;

/** Runs a shape in this process: KIND DIR, with the settings of config.yaml in DIR. */
public class FlinkShapes {
    public static void main(String[] args) throws Exception {
        boolean words = args[0].equals("wordcount");
        String dir = args[1];
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(1, GlobalConfiguration.loadConfiguration(dir));
        DataStream<String> texts = env.addSource(new Source(words, dir));
        if (words) {
            texts.flatMap(FlinkShapes::split, Types.STRING).keyBy(word -> word, Types.STRING).addSink(new CountSink(dir)).setParallelism(2);
        } else {
            texts.map(text -> text, Types.STRING).addSink(new Sink(dir));
        }
        Board.signIn(dir, "all", 0);
        env.execute();
    }

    static void split(String sentence, Collector<String> out) {
        for (String word : sentence.split(" ")) {
            out.collect(word);
        }
    }

    /** Without checkpoints it needs no lock, which makes this the cheapest kind of source. */
    static final class Source implements SourceFunction<String> {
        final boolean words;
        final String dir;
        volatile boolean cancelled;

        Source(boolean words, String dir) {
            this.words = words;
            this.dir = dir;
        }

        public void run(SourceContext<String> out) {
            ByteBuffer board = Board.open(dir);
            String[] texts = Board.texts(words);
            long emitted = 0;
            while (!cancelled && board.getLong(Board.STOP) == 0) {
                out.collect(texts[(int) emitted & (texts.length - 1)]);
                board.putLong(Board.EMITTED, ++emitted);
            }
        }

        public void cancel() { cancelled = true; }
    }

    static class Sink extends RichSinkFunction<String> {
        final String dir;
        transient ByteBuffer board;
        int cell;
        long arrived;

        Sink(String dir) { this.dir = dir; }

        public void open(OpenContext context) {
            board = Board.open(dir);
            cell = Board.ARRIVED + getRuntimeContext().getTaskInfo().getIndexOfThisSubtask() * Board.CELL;
        }

        public void invoke(String text, Context context) { board.putLong(cell, ++arrived); }
    }

    static final class CountSink extends Sink {
        final HashMap<String, long[]> counts = new HashMap<>();

        CountSink(String dir) { super(dir); }

        public void invoke(String text, Context context) {
            counts.computeIfAbsent(text, word -> new long[1])[0]++;
            super.invoke(text, context);
        }
    }
}
