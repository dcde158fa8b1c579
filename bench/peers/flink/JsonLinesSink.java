import com.alibaba.fastjson2.JSON;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** A buffered file per subtask, with no commit protocol and no order between subtasks. */
record JsonLinesSink<T>(String directory) implements Sink<T> {
  @Override
  public SinkWriter<T> createWriter(WriterInitContext context) throws IOException {
    var file = new FileOutputStream(directory + "/" + context.getTaskInfo().getIndexOfThisSubtask() + ".jsonl");
    var output = new BufferedOutputStream(file, 1 << 16);
    return new SinkWriter<>() {
      @Override
      public void write(T record, Context context) throws IOException {
        JSON.writeTo(output, record);
        output.write('\n');
      }

      @Override
      public void flush(boolean endOfInput) throws IOException {
        output.flush();
      }

      @Override
      public void close() throws IOException {
        output.close();
      }
    };
  }
}
