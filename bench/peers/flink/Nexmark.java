import com.alibaba.fastjson2.annotation.JSONType;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Three queries of bench/nexmark. Filters and projections are chained to the reader. */
public final class Nexmark {
  /** The fields that these queries read. The parser skips the others. */
  public static final class Event {
    public String kind;
    public long dateTime;
    public int id;
    public String name;
    public int seller;
    public int auction;
    public int bidder;
    public long price;
    public String extra;
  }

  @JSONType(alphabetic = false)
  public record EuroBid(int auction, int bidder, long price, long dateTime, String extra) {}

  @JSONType(alphabetic = false)
  public record BidCount(int auction, long windowStart, long windowEnd, long bids) {}

  @JSONType(alphabetic = false)
  public record NewSeller(int id, String name, long windowStart) {}

  static DataStream<EuroBid> q1(StreamExecutionEnvironment env, String file) {
    return events(env, file, true)
        .map(bid -> new EuroBid(bid.auction, bid.bidder, bid.price * 908 / 1000, bid.dateTime, bid.extra))
        .setParallelism(1);
  }

  static DataStream<BidCount> q5(StreamExecutionEnvironment env, String file) {
    return events(env, file, true)
        .map(bid -> bid.auction)
        .setParallelism(1)
        .keyBy(auction -> auction)
        .window(SlidingEventTimeWindows.of(Duration.ofSeconds(10), Duration.ofSeconds(2)))
        .aggregate(new Count<>(), new ToBidCount())
        .windowAll(TumblingEventTimeWindows.of(Duration.ofSeconds(2)))
        .apply(Nexmark::hottest, Types.POJO(BidCount.class));
  }

  static DataStream<NewSeller> q8(StreamExecutionEnvironment env, String file) {
    return events(env, file, false)
        .map(
            event -> event.kind.equals("person") ? Tuple3.of(event.id, event.name, 0) : Tuple3.of(event.seller, "", 1),
            Types.TUPLE(Types.INT, Types.STRING, Types.INT))
        .setParallelism(1)
        .keyBy(activity -> activity.f0)
        .window(TumblingEventTimeWindows.of(Duration.ofSeconds(10)))
        .reduce((a, b) -> Tuple3.of(a.f0, a.f1.isEmpty() ? b.f1 : a.f1, a.f2 + b.f2), new ToNewSeller());
  }

  /** The bids, or everything else. */
  private static DataStream<Event> events(StreamExecutionEnvironment env, String file, boolean bids) {
    var watermarks =
        WatermarkStrategy.<Event>forMonotonousTimestamps().withTimestampAssigner((event, __) -> event.dateTime);
    return JsonLinesFormat.read(env, file, Event.class, watermarks)
        .filter(event -> event.kind.equals("bid") == bids)
        .setParallelism(1);
  }

  private static void hottest(TimeWindow window, Iterable<BidCount> counts, Collector<BidCount> out) {
    long most = 0;
    for (var count : counts) most = Math.max(most, count.bids());
    for (var count : counts) if (count.bids() == most) out.collect(count);
  }

  private static final class ToBidCount implements WindowFunction<Long, BidCount, Integer, TimeWindow> {
    @Override
    public void apply(Integer auction, TimeWindow window, Iterable<Long> counts, Collector<BidCount> out) {
      out.collect(new BidCount(auction, window.getStart(), window.getEnd(), counts.iterator().next()));
    }
  }

  private static final class ToNewSeller
      implements WindowFunction<Tuple3<Integer, String, Integer>, NewSeller, Integer, TimeWindow> {
    @Override
    public void apply(
        Integer id, TimeWindow window, Iterable<Tuple3<Integer, String, Integer>> totals, Collector<NewSeller> out) {
      var total = totals.iterator().next();
      if (!total.f1.isEmpty() && total.f2 > 0) out.collect(new NewSeller(id, total.f1, window.getStart()));
    }
  }
}
