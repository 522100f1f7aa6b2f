import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.hadoop.hive.ql.io.StorageFormatDescriptor;
import org.apache.hadoop.hive.ql.io.StorageFormatFactory;
import org.apache.hadoop.hive.serde2.AbstractSerDe;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.InputFormat;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.util.ReflectionUtils;

/** Takes pairs of a format and a folder, and prints "FORMAT|a|b" for each row of two timestamps, as Hive 3 reads it. */
final class Hive3 {
  private Hive3() {}

  public static void main(String[] arguments) throws Exception {
    for (int pair = 0; pair < arguments.length; pair += 2) {
      print(arguments[pair], arguments[pair + 1]);
    }
  }

  @SuppressWarnings("unchecked")
  private static void print(String format, String folder) throws Exception {
    Properties table = new Properties();
    table.setProperty("columns", "a,b");
    table.setProperty("columns.types", "timestamp,timestamp");
    JobConf job = new JobConf();
    table.stringPropertyNames().forEach(name -> job.set(name, table.getProperty(name)));
    job.set("hive.io.file.readcolumn.ids", "0,1");
    FileInputFormat.setInputPaths(job, folder);
    StorageFormatDescriptor storage = new StorageFormatFactory().get(format);
    var serde = (AbstractSerDe) ReflectionUtils.newInstance(Class.forName(storage.getSerde()), job);
    serde.initialize(job, table);
    var files = (InputFormat<Object, Writable>)
        ReflectionUtils.newInstance(Class.forName(storage.getInputFormat()), job);
    var columns = (StructObjectInspector) serde.getObjectInspector();
    for (InputSplit split : files.getSplits(job, 1)) {
      RecordReader<Object, Writable> rows = files.getRecordReader(split, job, Reporter.NULL);
      for (Writable value = rows.createValue(); rows.next(rows.createKey(), value);) {
        Object row = serde.deserialize(value);
        System.out.println(columns.getAllStructFieldRefs().stream()
            .map(column -> ((PrimitiveObjectInspector) column.getFieldObjectInspector())
                .getPrimitiveJavaObject(columns.getStructFieldData(row, column)).toString())
            .collect(Collectors.joining("|", format + "|", "")));
      }
    }
  }
}
