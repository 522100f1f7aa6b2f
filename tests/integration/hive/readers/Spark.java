import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Takes pairs of a format and a folder, and prints "FORMAT|a|b" for each row of two timestamps, as Spark reads it. */
final class Spark {
  private Spark() {}

  public static void main(String[] arguments) {
    var settings = SparkSession.builder().master("local[1]").config("spark.ui.enabled", false);
    try (SparkSession spark = settings.config("spark.driver.host", "127.0.0.1").getOrCreate()) {
      for (int pair = 0; pair < arguments.length; pair += 2) {
        var table = spark.read().format(arguments[pair]).schema("a timestamp, b timestamp").load(arguments[pair + 1]);
        for (Row row : table.selectExpr("string(a)", "string(b)").collectAsList()) {
          System.out.println(arguments[pair] + "|" + row.mkString("|"));
        }
      }
    }
  }
}
