import com.alibaba.fastjson2.annotation.JSONType;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The pipelines of bench/jobs. Only the fields that a job needs cross its shuffle. */
public final class LogJobs {
  /** The fields that these jobs read. The parser skips the others. */
  public static final class Entry {
    public long ts;
    public int uid;
    public int bytes;
  }

  @JSONType(alphabetic = false)
  public record Suspect(int uid, long windowStart, long windowEnd, long total) {}

  @JSONType(alphabetic = false)
  public record Total(long ts, int uid, long total) {}

  static DataStream<Suspect> suspects(StreamExecutionEnvironment env, String file) {
    var watermarks = WatermarkStrategy.<Entry>forMonotonousTimestamps().withTimestampAssigner((entry, __) -> entry.ts);
    return JsonLinesFormat.read(env, file, Entry.class, watermarks)
        .map(entry -> entry.uid)
        .setParallelism(1)
        .keyBy(uid -> uid)
        .window(TumblingEventTimeWindows.of(Duration.ofSeconds(5)))
        .aggregate(new Count<>(), new OverLimit());
  }

  static DataStream<Total> running(StreamExecutionEnvironment env, String file, boolean heavy) {
    return JsonLinesFormat.read(env, file, Entry.class, WatermarkStrategy.noWatermarks())
        .map(entry -> Tuple3.of(entry.ts, entry.uid, entry.bytes), Types.TUPLE(Types.LONG, Types.INT, Types.INT))
        .setParallelism(1)
        .keyBy(entry -> entry.f1)
        .map(new RunningSum(heavy));
  }

  private static final class OverLimit implements WindowFunction<Long, Suspect, Integer, TimeWindow> {
    @Override
    public void apply(Integer uid, TimeWindow window, Iterable<Long> counts, Collector<Suspect> out) {
      long total = counts.iterator().next();
      if (total > 100) out.collect(new Suspect(uid, window.getStart(), window.getEnd(), total));
    }
  }

  private static final class RunningSum extends RichMapFunction<Tuple3<Long, Integer, Integer>, Total> {
    private final boolean heavy;
    private transient ValueState<Long> state;

    RunningSum(boolean heavy) {
      this.heavy = heavy;
    }

    @Override
    public void open(OpenContext context) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("total", Types.LONG));
    }

    @Override
    public Total map(Tuple3<Long, Integer, Integer> entry) throws Exception {
      Long stored = state.value();
      long before = stored == null ? 0 : stored;
      long total = before + (heavy ? score(before + entry.f2) : entry.f2);
      state.update(total);
      return new Total(entry.f0, entry.f1, total);
    }
  }

  private static int score(long seed) {
    int bits = (int) seed | 1;
    for (int round = 0; round < 10_500; round++) {
      bits ^= bits << 13;
      bits ^= bits >>> 17;
      bits ^= bits << 5;
    }
    return bits & 0xffff;
  }
}
