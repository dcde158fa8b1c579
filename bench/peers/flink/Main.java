import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs one job in an embedded cluster, with a slot per core: Main JOB INPUT OUTPUT_DIR. */
public final class Main {
  public static void main(String[] args) throws Exception {
    var env = StreamExecutionEnvironment.createLocalEnvironment(Runtime.getRuntime().availableProcessors());
    env.getConfig().enableObjectReuse();
    DataStream<?> results =
        switch (args[0]) {
          case "suspects" -> LogJobs.suspects(env, args[1]);
          case "running" -> LogJobs.running(env, args[1], false);
          case "heavy" -> LogJobs.running(env, args[1], true);
          case "q1" -> Nexmark.q1(env, args[1]);
          case "q5" -> Nexmark.q5(env, args[1]);
          case "q8" -> Nexmark.q8(env, args[1]);
          default -> throw new IllegalArgumentException("There is no job named " + args[0]);
        };
    // As wide as the last operator, so that the two are chained.
    results.sinkTo(new JsonLinesSink<>(args[2])).setParallelism(results.getParallelism());
    env.execute(args[0]);
  }
}
