import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.ChangeEventFormat;
import io.debezium.engine.format.Json;
import java.io.IOException;
import java.io.StringReader;
import java.util.Properties;

/** Runs Debezium's embedded engine, and discards so many changes: Discard COUNT JSON|Connect PROPERTIES. */
final class Discard {
  private static long missing;

  private Discard() {
  }

  public static void main(String[] arguments) throws IOException {
    missing = Long.parseLong(arguments[0]);
    Properties properties = new Properties();
    properties.load(new StringReader(arguments[2]));
    if (arguments[1].equals("JSON")) {
      run(DebeziumEngine.create(Json.class), properties);
    } else {
      run(DebeziumEngine.create(ChangeEventFormat.of(Connect.class)), properties);
    }
  }

  private static <R> void run(DebeziumEngine.Builder<R> engine, Properties properties) {
    engine.using(properties)
        .using((isDone, message, cause) -> {
          System.err.println(message + ": " + cause);
          Runtime.getRuntime().halt(1);
        })
        .notifying((records, committer) -> {
          missing -= records.size();
          if (missing <= 0) {
            Runtime.getRuntime().halt(0);
          }
          committer.markBatchFinished();
        })
        .build()
        .run();
  }
}
