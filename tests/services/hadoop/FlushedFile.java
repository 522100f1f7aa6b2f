import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Flushes a text to a new file and leaves that open, as Flume does. The arguments are the path and the text. */
final class FlushedFile {
  private FlushedFile() {}

  public static void main(String[] arguments) throws Exception {
    FSDataOutputStream file = FileSystem.get(new Configuration()).create(new Path(arguments[0]));
    file.write(arguments[1].getBytes(StandardCharsets.UTF_8));
    file.hflush();
    // An ordinary exit would close it.
    Runtime.getRuntime().halt(0);
  }
}
