import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Runs each line of a file as a statement. It prints "row a|b" for each row, and after a query
 * "scanned N" with the count of rows that were not skipped in the files. A second file
 * grows by a byte after each statement.
 */
final class SparkQueries {
  private SparkQueries() {}

  public static void main(String[] arguments) throws Exception {
    var settings = SparkSession.builder().master("local[1]").config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.adaptive.enabled", false)
        // Hadoop's own classes for these need native libraries. These come with Spark.
        .config("spark.hadoop.io.compression.codecs", "io.airlift.compress.lzo.LzoCodec,"
            + "io.airlift.compress.lzo.LzopCodec,io.airlift.compress.zstd.ZstdCodec");
    try (SparkSession spark = settings.getOrCreate()) {
      spark.sparkContext().setLogLevel("ERROR");
      for (String statement : Files.readAllLines(Path.of(arguments[0]))) {
        Dataset<Row> result = spark.sql(statement);
        if (statement.startsWith("SELECT")) {
          print(result);
        }
        Files.writeString(Path.of(arguments[1]), ".", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
      }
    }
  }

  private static void print(Dataset<Row> result) {
    for (Row row : result.collectAsList()) {
      System.out.println("row " + row.mkString("|"));
    }
    var scan = result.queryExecution().executedPlan().collectLeaves().head();
    System.out.println("scanned " + scan.metrics().apply("numOutputRows").value());
  }
}
