import com.alibaba.fastjson2.JSON;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Parses lines of up to 64 KiB straight from the file's bytes, with no string in between. */
final class JsonLinesFormat<T> extends SimpleStreamFormat<T> {
  private final Class<T> type;

  private JsonLinesFormat(Class<T> type) {
    this.type = type;
  }

  /** One reader, because a running sum depends on the order of each key's records. */
  static <T> DataStream<T> read(
      StreamExecutionEnvironment env, String file, Class<T> type, WatermarkStrategy<T> watermarks) {
    var source = FileSource.forRecordStreamFormat(new JsonLinesFormat<>(type), new Path(file)).build();
    return env.fromSource(source, watermarks, "input").setParallelism(1);
  }

  @Override
  public TypeInformation<T> getProducedType() {
    return TypeInformation.of(type);
  }

  @Override
  public Reader<T> createReader(Configuration config, FSDataInputStream stream) {
    return new Reader<>() {
      private final byte[] buffer = new byte[1 << 16];
      private int start;
      private int limit;

      @Override
      public T read() throws IOException {
        do {
          for (int end = start; end < limit; end++) {
            if (buffer[end] != '\n') continue;
            T record = JSON.parseObject(buffer, start, end - start, StandardCharsets.UTF_8, type);
            start = end + 1;
            return record;
          }
        } while (refill());
        return null;
      }

      private boolean refill() throws IOException {
        System.arraycopy(buffer, start, buffer, 0, limit - start);
        limit -= start;
        start = 0;
        int size = stream.read(buffer, limit, buffer.length - limit);
        limit += Math.max(size, 0);
        return size > 0;
      }

      @Override
      public void close() throws IOException {
        stream.close();
      }
    };
  }
}
