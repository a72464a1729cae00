import java.io.Serializable;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Runs a job in this process: API NAME EVENTS WARM_UP KEYS DIR WARM_UP_MILLIS MEASURED_MILLIS, with the settings of config.yaml in DIR.
 * The warm-up and the measurement each end when they have had their events or their time.
 */
public record Job(String name, long events, long warmUp, long keys, String dir, long warmUpMillis, long measuredMillis) implements Serializable {
    public static void main(String[] args) throws Exception {
        Job job = new Job(args[1], Long.parseLong(args[2]), Long.parseLong(args[3]), Long.parseLong(args[4]), args[5],
            Long.parseLong(args[6]), Long.parseLong(args[7]));
        Meter.dir = job.dir;
        StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment(GlobalConfiguration.loadConfiguration(job.dir));
        if (args[0].equals("SQL")) {
            SqlQueries.run(env, job);
        } else {
            new StreamQueries(env, job).build();
            env.execute();
        }
        System.exit(0);
    }

    boolean readsPeople() { return name.matches("q3|q8"); }

    boolean readsAuctions() { return name.matches("q3|q4|q8|q9|q20"); }

    boolean readsBids() { return !readsPeople(); }

    /** Returns how many of a result's first fields are its key, or 0 if results are final. */
    int keyFields() { return name.matches("q4|q9") ? 1 : name.matches("q18|q19") ? 2 : 0; }
}
