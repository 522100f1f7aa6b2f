import org.apache.spark.sql.SparkSession;

/** Takes a query, and writes its rows into a folder for each of Spark's formats and calendars. */
final class SparkWriter {
  private SparkWriter() {}

  public static void main(String[] arguments) {
    var settings = SparkSession.builder().master("local[1]").config("spark.ui.enabled", false);
    try (SparkSession spark = settings.config("spark.driver.host", "127.0.0.1").getOrCreate()) {
      var rows = spark.sql(arguments[0]).coalesce(1);
      rows.write().orc("orc");
      for (String mode : new String[] {"LEGACY", "CORRECTED"}) {
        spark.conf().set("spark.sql.parquet.datetimeRebaseModeInWrite", mode);
        spark.conf().set("spark.sql.parquet.int96RebaseModeInWrite", mode);
        spark.conf().set("spark.sql.avro.datetimeRebaseModeInWrite", mode);
        rows.write().format("avro").save("avro-" + mode);
        for (String type : new String[] {"INT96", "TIMESTAMP_MICROS"}) {
          spark.conf().set("spark.sql.parquet.outputTimestampType", type);
          rows.write().parquet(type + "-" + mode);
        }
      }
    }
  }
}
