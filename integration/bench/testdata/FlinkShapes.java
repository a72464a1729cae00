import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.streaming.api.checkpoint.ListCheckpointed;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.util.Collector;

/** Runs a shape in this process: KIND DIR EXACTLY_ONCE, with the settings of config.yaml in DIR. */
public class FlinkShapes {
    public static void main(String[] args) throws Exception {
        boolean words = args[0].equals("wordcount");
        String dir = args[1];
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(1, GlobalConfiguration.loadConfiguration(dir));
        boolean exactlyOnce = Boolean.parseBoolean(args[2]);
        if (exactlyOnce) {
            env.enableCheckpointing(1000);
            env.configure(Configuration.fromMap(Collections.singletonMap("execution.checkpointing.dir", "file://" + dir + "/checkpoints")));
        }
        DataStream<String> texts = env.addSource(exactlyOnce ? new ReplayingSource(dir) : new Source(words, dir));
        if (words) {
            texts.flatMap(FlinkShapes::split, Types.STRING).keyBy(word -> word, Types.STRING).addSink(exactlyOnce ? new StateSink(dir) : new CountSink(dir)).setParallelism(2);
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

    /** It takes the checkpoint lock once for many sentences. */
    @SuppressWarnings("deprecation")
    static final class ReplayingSource implements SourceFunction<String>, ListCheckpointed<Long>, CheckpointListener {
        final String dir;
        volatile boolean cancelled;
        long emitted, checkpoints;

        ReplayingSource(String dir) { this.dir = dir; }

        public void run(SourceContext<String> out) {
            ByteBuffer board = Board.open(dir);
            String[] texts = Board.texts(true);
            while (!cancelled && board.getLong(Board.STOP) == 0) {
                synchronized (out.getCheckpointLock()) {
                    for (int i = 0; i < 256; i++) {
                        out.collect(texts[(int) emitted++ & (texts.length - 1)]);
                    }
                    board.putLong(Board.EMITTED, emitted);
                    board.putLong(Board.ACKED, checkpoints);
                }
                // The lock is not fair, and a checkpoint may be waiting for it.
                Thread.yield();
            }
        }

        public void cancel() { cancelled = true; }

        public List<Long> snapshotState(long id, long time) { return Collections.singletonList(emitted); }

        public void restoreState(List<Long> state) { emitted = state.get(0); }

        public void notifyCheckpointComplete(long id) { checkpoints++; }
    }

    static final class StateSink extends Sink {
        transient ValueState<Long> count;

        StateSink(String dir) { super(dir); }

        public void open(OpenContext context) {
            super.open(context);
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
        }

        public void invoke(String text, Context context) throws Exception {
            Long before = count.value();
            count.update(before == null ? 1 : before + 1);
            super.invoke(text, context);
        }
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

        public void invoke(String text, Context context) throws Exception { board.putLong(cell, ++arrived); }
    }

    static final class CountSink extends Sink {
        final HashMap<String, long[]> counts = new HashMap<>();

        CountSink(String dir) { super(dir); }

        public void invoke(String text, Context context) throws Exception {
            counts.computeIfAbsent(text, word -> new long[1])[0]++;
            super.invoke(text, context);
        }
    }
}
